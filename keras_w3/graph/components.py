"""Connected components, in a number of passes that does not grow with a cell's length."""

import tensorflow as tf

from keras_w3.graph.forest import find_roots, number_kept
from keras_w3.graph.pixels import PIXELS_SPEC, Pixels, flat, select


def label_mask(mask: tf.Tensor) -> tf.Tensor:
    """Return int32 [H, W]: the components of `mask`, and 0 around them."""
    pixels = Pixels.of(mask)
    return pixels.paint(label_components(pixels, 0.0))


@tf.function(input_signature=[PIXELS_SPEC, tf.TensorSpec([])], autograph=False)
def label_components(pixels: Pixels, min_area: tf.Tensor) -> tf.Tensor:
    """Return each pixel's 4-connected component, numbered from 1 in raster order.

    Those of fewer than `min_area` pixels get 0. The work is done on the runs of each row.
    """
    # With a gap after each row, no run goes on into the next.
    spaced, width = pixels.positions + pixels.positions // pixels.shape[1], pixels.shape[1] + 1
    is_start = spaced - tf.pad(spaced, [[1, 0]], constant_values=-2)[:-1] > 1
    starts, firsts = select(is_start, spaced, tf.range(tf.size(spaced)))
    lengths = tf.concat([firsts, [tf.size(spaced)]], 0)[1:] - firsts
    runs = tf.range(tf.size(starts))
    # Of two runs that meet in adjacent rows, one starts just above or below the other.
    beside = tf.concat([starts - width, starts + width], 0)
    passed = tf.searchsorted(flat(tf.stack([starts, starts + lengths], 1)), beside, side="right")
    root = _join(runs, *select(passed % 2 == 1, tf.tile(runs, [2]), passed // 2))

    areas = tf.math.unsorted_segment_sum(lengths, root, tf.size(runs))
    label = tf.gather(number_kept((root == runs) & (tf.cast(areas, tf.float32) >= min_area)), root)
    return tf.gather(label, tf.cumsum(tf.cast(is_start, tf.int32)) - 1)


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

    Given a `margin` for each pixel, also clear the cells over which its mean is negative.
    """
    size = tf.maximum(tf.reduce_max(labels), 0) + 1

    def sum_by_cell(weights: tf.Tensor) -> tf.Tensor:
        # Bincount is several times as fast as a segment sum. In float64, the order in which threads
        # add does not affect the result.
        return tf.raw_ops.Bincount(
            arr=flat(labels), size=size, weights=tf.cast(weights, tf.float64)
        )

    areas = tf.cast(sum_by_cell(tf.zeros(0)), tf.float32)
    keep = (tf.range(size) > 0) & (areas >= tf.maximum(min_area, 1.0))
    if margin is not None:
        keep &= sum_by_cell(flat(margin)) >= 0
    return tf.gather(number_kept(keep), labels)
