"""The marker watershed, as a minimum spanning forest grown from the markers by Borůvka's rounds."""

import tensorflow as tf

from keras_w3.graph.forest import find_roots, flat, select


@tf.function(
    input_signature=[tf.TensorSpec([None, None], kind) for kind in (tf.float32, tf.int32, tf.bool)],
    autograph=False,
)
def flood(height: tf.Tensor, markers: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Return int32 [H, W]: each pixel of `mask` gets the marker that floods it first.

    `markers` is 0 where undecided, and must be 0 outside `mask`. Water moves between 4-connected
    pixels. On a plateau, ties go by position. A piece of `mask` without a marker gets an id of its
    own, above every marker's.
    """
    # A frame of pixels outside the mask gives every pixel four neighbours.
    frame = [[1, 1], [1, 1]]
    undecided = flat(tf.pad(mask & (markers == 0), frame))
    pixels = tf.cast(flat(tf.where(undecided)), tf.int32)
    last_marker = tf.reduce_max(markers)
    # A whole marker is one node, so the work follows the number of undecided pixels.
    pixel_nodes = last_marker + 1 + tf.range(tf.size(pixels))
    node_at = tf.tensor_scatter_nd_update(
        flat(tf.pad(markers, frame)), pixels[:, None], pixel_nodes
    )

    row = tf.shape(mask)[1] + 2
    starts = tf.tile(pixels, [4])
    ends = tf.concat([pixels - row, pixels - 1, pixels + 1, pixels + row], 0)
    first, second = tf.tile(pixel_nodes, [4]), tf.gather(node_at, ends)
    # Edges to markers, and one of the two listings of each edge between undecided pixels.
    first, second, starts, ends = select(
        (second > 0) & (second < first), first, second, starts, ends
    )
    heights = flat(tf.pad(height, frame))
    cost = _edge_cost(tf.gather(heights, starts), tf.gather(heights, ends))

    root = _grow_forest(first, second, cost, last_marker, last_marker + 1 + tf.size(pixels))
    return tf.gather(root, tf.reshape(node_at, [-1, row])[1:-1, 1:-1])


def _edge_cost(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """One int64 that sorts by the higher of two heights and then the lower, with no rounding."""

    def in_order(height: tf.Tensor) -> tf.Tensor:
        bits = tf.cast(tf.bitcast(tf.abs(height), tf.int32), tf.int64)
        return tf.where(height < 0, -bits, bits)

    return in_order(tf.maximum(first, second)) * 2**32 + in_order(tf.minimum(first, second))


def _grow_forest(
    first: tf.Tensor, second: tf.Tensor, cost: tf.Tensor, last_marker: tf.Tensor, size: tf.Tensor
) -> tf.Tensor:
    """Return each node's root. Nodes up to `last_marker` stay roots."""
    nodes = tf.range(size)

    def join_cheapest(
        root: tf.Tensor, first: tf.Tensor, second: tf.Tensor, cost: tf.Tensor
    ) -> list[tf.Tensor]:
        edge_count = tf.size(cost)
        least = tf.minimum(*(tf.math.unsorted_segment_min(cost, e, size) for e in (first, second)))
        # Equal costs go to the earlier edge. In such a total order only pairs can form a cycle.
        chosen = edge_count
        for end in (first, second):
            candidates = tf.where(cost == tf.gather(least, end), tf.range(edge_count), edge_count)
            chosen = tf.minimum(chosen, tf.math.unsorted_segment_min(candidates, end, size))
        other_end = tf.gather(tf.pad(first + second, [[0, 1]]), chosen) - nodes
        parent = tf.where((chosen < edge_count) & (nodes > last_marker), other_end, root)
        is_mutual = tf.gather(parent, parent) == nodes
        root = find_roots(tf.where(is_mutual, tf.minimum(parent, nodes), parent))
        first, second = tf.gather(root, first), tf.gather(root, second)
        is_open = (first != second) & (tf.maximum(first, second) > last_marker)
        return [root, *select(is_open, first, second, cost)]

    return tf.while_loop(
        lambda root, first, second, cost: tf.size(cost) > 0,
        join_cheapest,
        [nodes, first, second, cost],
        shape_invariants=[tf.TensorShape([None])] * 4,
    )[0]
