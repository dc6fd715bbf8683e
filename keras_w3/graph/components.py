"""Connected components, in a number of passes that does not grow with a cell's length."""

import tensorflow as tf

from keras_w3.graph.forest import find_roots, flat, number_kept, select


@tf.function(input_signature=[tf.TensorSpec([None, None], tf.bool)], autograph=False)
def label_components(mask: tf.Tensor) -> tf.Tensor:
    """Return int32 [H, W]: the 4-connected components of `mask`, from 1 in raster order."""
    run_starts = mask & ~tf.pad(mask, [[0, 0], [1, 0]])[:, :-1]
    run_numbers = _running_count(run_starts)
    runs = run_numbers * tf.cast(mask, tf.int32)
    # Two runs in adjacent rows first meet where one of them starts.
    meetings = mask[:-1] & mask[1:] & (run_starts[:-1] | run_starts[1:])
    upper, lower = select(flat(meetings), flat(runs[:-1]), flat(runs[1:]))
    nodes = tf.range(run_numbers[-1, -1] + 1)

    def join(root: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> list[tf.Tensor]:
        smaller, larger = tf.minimum(first, second), tf.maximum(first, second)
        hooks = tf.math.unsorted_segment_min(smaller, larger, tf.size(nodes))
        root = find_roots(tf.minimum(root, hooks))
        first, second = tf.gather(root, first), tf.gather(root, second)
        return [root, *select(first != second, first, second)]

    root, _, _ = tf.while_loop(
        lambda _, first, second: tf.size(first) > 0,
        join,
        [nodes, upper, lower],
        shape_invariants=[tf.TensorShape([None])] * 3,
    )
    component = tf.gather(number_kept((root == nodes) & (nodes > 0)), root)
    return tf.gather(component, runs)


def _running_count(flags: tf.Tensor) -> tf.Tensor:
    """Count in raster order. Transposed, because only sums down the first axis are vectorised."""
    within_row = tf.transpose(tf.cumsum(tf.transpose(tf.cast(flags, tf.int32))))
    return within_row + tf.cumsum(within_row[:, -1:], exclusive=True)


def drop_small(
    labels: tf.Tensor, min_area: tf.Tensor, margin: tf.Tensor | None = None
) -> tf.Tensor:
    """Clear the cells of fewer than `min_area` pixels, and number the rest from 1 without gaps.

    Given a `margin` [H, W], also clear the cells over which its mean is negative.
    """
    ids = tf.range(tf.reduce_max(labels) + 1)
    areas = tf.math.unsorted_segment_sum(tf.ones_like(labels), labels, tf.size(ids))
    keep = (ids > 0) & (tf.cast(areas, tf.float32) >= tf.maximum(min_area, 1.0))
    if margin is not None:
        keep &= tf.math.unsorted_segment_sum(margin, labels, tf.size(ids)) >= 0
    return tf.gather(number_kept(keep), labels)
