"""Raw intensities to what the network sees, the same in training and in the SavedModel.

Each channel becomes (value - offset) / contrast. docs/method.md says why plain percentiles fail.
"""

import numpy as np
import tensorflow as tf

from keras_w3.graph.forest import flat, select

BLOCK = 4
SURROUNDINGS_IN_BLOCKS = 7
NOISE_TILE = 16
# Noise does not reach this many deviations in even the largest image.
STANDOUT_DEVIATIONS = 7.0
# Detail this much stronger than pixel noise explains is structure, though nothing stands out.
CROWDED_DETAIL_PER_NOISE = 2.0
MIN_CONTRAST_PER_NOISE = 10.0
HOT_PIXEL_CONTRASTS = 2.0
LIMIT = 8.0

_IMAGE = tf.TensorSpec([None, None, None])


def normalise(image: np.ndarray) -> np.ndarray:
    """Return float32 [H, W, C] from raw intensities [H, W] or [H, W, C]."""
    raw = tf.constant(np.atleast_3d(np.asarray(image, np.float32)))
    return apply_statistics(raw, measure_statistics(raw)).numpy()


@tf.function(input_signature=[_IMAGE], autograph=False)
def measure_statistics(image: tf.Tensor) -> tf.Tensor:
    """Return [C, 2]: offset and contrast of each channel of [H, W, C]. Blank is contrast 0."""
    return tf.map_fn(_channel_statistics, tf.transpose(image, [2, 0, 1]))


@tf.function(input_signature=[_IMAGE, tf.TensorSpec([None, 2])], autograph=False)
def apply_statistics(image: tf.Tensor, statistics: tf.Tensor) -> tf.Tensor:
    """Normalise [H, W, C], and mend hot and non-finite pixels from their neighbours."""
    planes = tf.transpose(image, [2, 0, 1])
    offset, contrast = statistics[:, 0, None, None], statistics[:, 1, None, None]
    finite = tf.math.is_finite(planes)
    scaled = tf.math.divide_no_nan(tf.where(finite, planes, offset) - offset, contrast)
    typical = _local_median(scaled)
    trusted = finite & (tf.abs(scaled - typical) <= HOT_PIXEL_CONTRASTS)
    mended = tf.clip_by_value(tf.where(trusted, scaled, typical), -LIMIT, LIMIT)
    return tf.transpose(mended, [1, 2, 0])


def _channel_statistics(plane: tf.Tensor) -> tf.Tensor:
    sample = flat(plane[::BLOCK, ::BLOCK])
    rough_offset = _quantile(select(tf.math.is_finite(sample), sample)[0], 0.5)
    centred = tf.where(tf.math.is_finite(plane), plane - rough_offset, 0.0)[None]
    despeckled = _local_median(centred)
    blocks = _average(despeckled, BLOCK, BLOCK)
    offset = _quantile(flat(blocks), 0.5)
    deviation = tf.abs(flat(blocks) - offset)

    # Squared in units of the image's own range, or very large or small values would overflow.
    unit = tf.reduce_max(deviation)
    speckle = tf.square(tf.math.divide_no_nan(centred - despeckled, unit))
    noise = unit * tf.sqrt(_quantile(flat(_average(speckle, NOISE_TILE, NOISE_TILE)), 0.5))

    # Uneven lighting has no detail, so it cannot stand out.
    detail = tf.abs(flat(blocks - _average(blocks, SURROUNDINGS_IN_BLOCKS, 1)))
    usual_detail = 1.4826 * _quantile(detail, 0.5)
    block_noise = noise / BLOCK
    stands_out = detail > STANDOUT_DEVIATIONS * tf.maximum(usual_detail, block_noise)
    is_crowded = usual_detail > CROWDED_DETAIL_PER_NOISE * block_noise

    standout_deviation, standout_detail = select(stands_out, deviation, detail)
    sparse_contrast = _weighted_quantile(standout_deviation, tf.sqrt(standout_detail), 0.9)
    contrast = tf.reduce_max(
        [sparse_contrast, _quantile(deviation, 0.99), MIN_CONTRAST_PER_NOISE * noise]
    )
    has_structure = is_crowded | tf.reduce_any(stands_out)
    return tf.stack([rough_offset + offset, tf.where(has_structure, contrast, 0.0)])


def _local_median(planes: tf.Tensor) -> tf.Tensor:
    """The median of three row medians in each 3×3 window of [C, H, W]: cheap, and as robust."""

    def middle(first: tf.Tensor, second: tf.Tensor, third: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.minimum(first, second), tf.minimum(tf.maximum(first, second), third))

    def extend(array: tf.Tensor, axis: int) -> tf.Tensor:
        # Mirrored without repeating the edge, so that a hot pixel there is still outvoted.
        last = tf.shape(array)[axis] - 1
        before, after = (tf.clip_by_value([index], 0, last) for index in (1, last - 1))
        parts = [tf.gather(array, before, axis=axis), array, tf.gather(array, after, axis=axis)]
        return tf.concat(parts, axis)

    wide = extend(planes, 2)
    tall = extend(middle(wide[:, :, :-2], wide[:, :, 1:-1], wide[:, :, 2:]), 1)
    return middle(tall[:, :-2], tall[:, 1:-1], tall[:, 2:])


def _average(planes: tf.Tensor, window: int, stride: int) -> tf.Tensor:
    return tf.nn.avg_pool2d(planes[..., None], window, stride, "SAME")[..., 0]


def _quantile(values: tf.Tensor, share: float) -> tf.Tensor:
    """The nearest-rank quantile of a vector, or 0 if it is empty."""
    values = tf.pad(values, [[0, tf.maximum(1 - tf.size(values), 0)]])
    rank = tf.round(share * tf.cast(tf.size(values) - 1, tf.float32))
    return tf.raw_ops.NthElement(input=values, n=tf.cast(rank, tf.int32))


def _weighted_quantile(values: tf.Tensor, weights: tf.Tensor, share: float) -> tf.Tensor:
    """The quantile of values that are not negative, or 0 if there are none."""
    descending, order = tf.math.top_k(values, tf.size(values))
    weight_above = tf.cumsum(tf.gather(weights, order))
    is_below = weight_above >= (1 - share) * tf.reduce_sum(weights)
    return tf.maximum(tf.reduce_max(tf.where(is_below, descending, 0.0)), 0.0)
