"""The marker watershed, as a minimum spanning forest grown from the markers by Borůvka's rounds."""

import tensorflow as tf

from keras_w3.graph.forest import find_roots, number_kept
from keras_w3.graph.pixels import PIXELS_SPEC, Pixels, flat, select


@tf.function(
    input_signature=[PIXELS_SPEC, tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32)],
    autograph=False,
)
def flood(pixels: Pixels, height: tf.Tensor, markers: tf.Tensor) -> tf.Tensor:
    """Return for each of `pixels` the marker that floods it first.

    `markers` is 0 where undecided. Water moves between 4-connected pixels. On a plateau, ties go
    by position. A piece without a marker gets an id of its own, above every marker's.
    """
    indices = tf.range(tf.size(markers))
    undecided, positions = select(markers == 0, indices, pixels.positions)
    last_marker = tf.maximum(tf.reduce_max(markers), 0)
    # A whole marker is one node, so the work follows the number of undecided pixels.
    pixel_nodes = last_marker + 1 + tf.range(tf.size(undecided))
    nodes = tf.tensor_scatter_nd_update(markers, undecided[:, None], pixel_nodes)

    # Pixels count from 1, which leaves 0 for a neighbour that is not among `pixels`.
    ends = tf.gather(flat(pixels.paint(indices + 1)), _neighbours(positions, pixels.shape))
    first, second = tf.tile(pixel_nodes, [4]), tf.gather(tf.pad(nodes, [[1, 0]]), ends)
    # Keep the edges to markers, and one copy of each edge between undecided pixels.
    first, second, starts, ends = select(
        (second > 0) & (second < first), first, second, tf.tile(undecided, [4]), ends
    )
    cost = _edge_cost(tf.gather(height, starts), tf.gather(height, ends - 1))
    tree = _grow_forest(first, second, cost, last_marker, last_marker + 1 + tf.size(undecided))
    return tf.gather(tree, nodes)


def _neighbours(positions: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """Return the flat positions above, then left, right and below.

    At the image's edge, a position is its own neighbour.
    """
    height, width = shape[0], shape[1]
    rows, columns = positions // width, positions % width
    steps = [
        (rows > 0, -width),
        (columns > 0, -1),
        (columns < width - 1, 1),
        (rows < height - 1, width),
    ]
    return tf.concat([positions + step * tf.cast(fits, tf.int32) for fits, step in steps], 0)


def _edge_cost(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Return an exact int64 key that sorts by the higher of two heights, and then by the lower."""

    def in_order(height: tf.Tensor) -> tf.Tensor:
        bits = tf.cast(tf.bitcast(tf.abs(height), tf.int32), tf.int64)
        return tf.where(height < 0, -bits, bits)

    return in_order(tf.maximum(first, second)) * 2**32 + in_order(tf.minimum(first, second))


def _grow_forest(
    first: tf.Tensor, second: tf.Tensor, cost: tf.Tensor, last_marker: tf.Tensor, size: tf.Tensor
) -> tf.Tensor:
    """Return the number of each node's tree. Nodes up to `last_marker` keep their numbers."""

    def join_cheapest(
        tree: tf.Tensor, count: tf.Tensor, first: tf.Tensor, second: tf.Tensor, cost: tf.Tensor
    ) -> list[tf.Tensor]:
        trees, edge_count = tf.range(count), tf.size(cost)
        least = tf.minimum(*(tf.math.unsorted_segment_min(cost, e, count) for e in (first, second)))
        # Equal costs go to the earlier edge. In such a total order only pairs can form a cycle.
        chosen = edge_count
        for end in (first, second):
            candidates = tf.where(cost == tf.gather(least, end), tf.range(edge_count), edge_count)
            chosen = tf.minimum(chosen, tf.math.unsorted_segment_min(candidates, end, count))
        other_end = tf.gather(tf.pad(first + second, [[0, 1]]), chosen) - trees
        parent = tf.where((chosen < edge_count) & (trees > last_marker), other_end, trees)
        is_mutual = tf.gather(parent, parent) == trees
        root = find_roots(tf.where(is_mutual, tf.minimum(parent, trees), parent))
        # Trees are renumbered without gaps, so that each round is smaller than the last.
        joined = tf.gather(number_kept(root == trees) - 1, root)
        first, second = tf.gather(joined, first), tf.gather(joined, second)
        is_open = (first != second) & (tf.maximum(first, second) > last_marker)
        open_edges = select(is_open, first, second, cost)
        return [tf.gather(joined, tree), tf.reduce_max(joined) + 1, *open_edges]

    vector = tf.TensorShape([None])
    return tf.while_loop(
        lambda tree, count, first, second, cost: tf.size(cost) > 0,
        join_cheapest,
        [tf.range(size), size, first, second, cost],
        shape_invariants=[vector, tf.TensorShape([]), vector, vector, vector],
    )[0]
