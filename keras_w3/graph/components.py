"""Connected components, in a number of passes that does not grow with a cell's length."""

import tensorflow as tf

from keras_w3.graph.forest import find_roots, flat, number_kept, select


def label_components(mask: tf.Tensor, min_area: tf.Tensor = 0.0) -> tf.Tensor:
    """Return int32 [H, W]: the 4-connected components of `mask`, from 1 in raster order.

    Those of fewer than `min_area` pixels are left out.
    """
    return _label_runs(mask, min_area)


@tf.function(
    input_signature=[tf.TensorSpec([None, None], tf.bool), tf.TensorSpec([])], autograph=False
)
def _label_runs(mask: tf.Tensor, min_area: tf.Tensor) -> tf.Tensor:
    """Works on the runs of each row, since a pass over all pixels costs more than all of them."""
    # With a gap before and after each row, runs begin and end in turn.
    padded = tf.pad(mask, [[0, 0], [1, 1]])
    pixels, width = flat(padded), tf.shape(padded)[1]
    changes = tf.cast(flat(tf.where(pixels[1:] != pixels[:-1])), tf.int32) + 1
    starts, stops = changes[::2], changes[1::2]
    runs = tf.range(tf.size(starts))
    # Of two runs that meet in adjacent rows, one starts just above or below the other.
    beside = tf.concat([starts - width, starts + width], 0)
    passed = tf.searchsorted(changes, beside, side="right")
    root = _join(runs, *select(passed % 2 == 1, tf.tile(runs, [2]), passed // 2))

    areas = tf.math.unsorted_segment_sum(stops - starts, root, tf.size(runs))
    label = tf.gather(number_kept((root == runs) & (tf.cast(areas, tf.float32) >= min_area)), root)
    return _paint(mask, label, stops - starts)


def _paint(mask: tf.Tensor, values: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Give the pixels of `mask`, in raster order, each value `lengths` times."""
    positions = tf.cast(tf.where(flat(mask)), tf.int32)
    steps = values - tf.pad(values, [[1, 0]])[:-1]
    firsts = tf.cumsum(lengths, exclusive=True)[:, None]
    # One too long, since nothing may be scattered into an empty tensor.
    repeated = tf.cumsum(tf.scatter_nd(firsts, steps, [tf.shape(positions)[0] + 1]))[:-1]
    return tf.reshape(tf.scatter_nd(positions, repeated, [tf.size(mask)]), tf.shape(mask))


def _join(nodes: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Return for each node the lowest one that the pairs `first`, `second` connect it to."""

    def hook(root: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> list[tf.Tensor]:
        smaller, larger = tf.minimum(first, second), tf.maximum(first, second)
        hooks = tf.math.unsorted_segment_min(smaller, larger, tf.size(nodes))
        root = find_roots(tf.minimum(root, hooks))
        first, second = tf.gather(root, first), tf.gather(root, second)
        return [root, *select(first != second, first, second)]

    return tf.while_loop(
        lambda _, first, second: tf.size(first) > 0,
        hook,
        [nodes, first, second],
        shape_invariants=[tf.TensorShape([None])] * 3,
    )[0]


def drop_small(
    labels: tf.Tensor, min_area: tf.Tensor, margin: tf.Tensor | None = None
) -> tf.Tensor:
    """Clear the cells of fewer than `min_area` pixels, and number the rest from 1 without gaps.

    Given a `margin` [H, W], also clear the cells over which its mean is negative.
    """
    size = tf.reduce_max(labels) + 1

    def sum_by_cell(weights: tf.Tensor) -> tf.Tensor:
        # Several times as fast as a segment sum. In float64, the threads' order does not show.
        return tf.raw_ops.Bincount(
            arr=flat(labels), size=size, weights=tf.cast(weights, tf.float64)
        )

    areas = tf.cast(sum_by_cell(tf.zeros(0)), tf.float32)
    keep = (tf.range(size) > 0) & (areas >= tf.maximum(min_area, 1.0))
    if margin is not None:
        keep &= sum_by_cell(flat(margin)) >= 0
    return tf.gather(number_kept(keep), labels)
