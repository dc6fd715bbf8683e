"""From a normalised image, through the network, to maps at the image's own size."""

from functools import reduce

import tensorflow as tf

from keras_w3.graph.convolutions import Network
from keras_w3.models.outputs import DEPTH, MAPS, PROBABILITIES
from keras_w3.settings import SIZE_MULTIPLE


def to_grey(image: tf.Tensor) -> tf.Tensor:
    """Return [H, W, 1] from grey or RGB."""
    # The mean is relative to the first channel, so that grey stored as RGB comes back exactly.
    first = image[..., :1]
    return first + tf.reduce_mean(image - first, axis=-1, keepdims=True)


def to_inputs(image: tf.Tensor, channels: int, colour: bool = False) -> tf.Tensor:
    """Return [H, W, `channels`], or RGB for a one-channel network that uses `colour`.

    Any other one-channel network gets the mean of red, green and blue. Alpha is dropped.
    """
    given = tf.shape(image)[-1]
    if channels == 1:
        fits, allowed = (given == 1) | (given == 3) | (given == 4), "1 channel, RGB or RGBA"
    else:
        fits, allowed = given == channels, f"{channels} channels"
    check = tf.debugging.Assert(fits, [f"This model takes {allowed}. Channels given:", given])
    with tf.control_dependencies([check]):
        if channels > 1:
            return tf.identity(image)
        return image[..., :3] if colour else to_grey(image[..., :3])


def merge_stains(cells: tf.Tensor, nuclei: tf.Tensor) -> tf.Tensor:
    """Return RGB for two normalised stains [H, W, 1]: green cells with blue nuclei."""
    return tf.concat([tf.zeros_like(cells), cells, nuclei], axis=-1)


def rescale(image: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    """Resize [H, W, C] by the factor `scale`."""
    size = tf.round(tf.cast(tf.shape(image)[:2], tf.float32) * scale)
    return tf.image.resize(image, tf.maximum(tf.cast(size, tf.int32), 1), antialias=True)


def predict_maps(
    network: Network, normalised: tf.Tensor, scale: tf.Tensor, origin: tf.Tensor = (0.0, 0.0)
) -> tf.Tensor:
    """Return the `MAPS` [H, W, maps], with the network run at `scale`.

    A tile that starts at `origin` is sampled and pooled on the same grid as the whole image.
    """
    exact_scale, own_size = tf.cast(scale, tf.float64), tf.shape(normalised)[:2]
    exact_shift = tf.cast(origin, tf.float64) * exact_scale % SIZE_MULTIPLE
    size = tf.round(exact_shift + tf.cast(own_size, tf.float64) * exact_scale)
    size, shift = tf.maximum(tf.cast(size, tf.int32), 1), tf.cast(exact_shift, tf.float32)

    is_as_stored = tf.equal(scale, 1.0) & tf.reduce_all(shift == 0)
    seen = tf.cond(
        is_as_stored, lambda: normalised, lambda: _resample(normalised, size, scale, shift)
    )
    height, width = size[0], size[1]
    padded = tf.pad(seen, [[0, -height % SIZE_MULTIPLE], [0, -width % SIZE_MULTIPLE], [0, 0]])
    coarse = network(padded[None])[0, :height, :width]
    logits = tf.cond(
        is_as_stored,
        lambda: coarse,
        # The last pixels may lie just beyond the rounded size, where resampling gives zeros.
        lambda: _resample(
            tf.pad(coarse, [[0, 1], [0, 1], [0, 0]], "SYMMETRIC"),
            own_size,
            1 / scale,
            -shift / scale,
        ),
    )
    # The softmax is done plane by plane, because tf.nn.softmax is slow over so short an axis.
    planes = tf.unstack(tf.transpose(logits, [2, 0, 1]), len(MAPS))
    highest = reduce(tf.maximum, planes[PROBABILITIES])
    odds = [tf.exp(logit - highest) for logit in planes[PROBABILITIES]]
    total = tf.add_n(odds)
    planes[PROBABILITIES] = [each / total for each in odds]
    planes[DEPTH] = tf.sigmoid(planes[DEPTH])
    return tf.transpose(tf.stack(planes), [1, 2, 0])


def _resample(image: tf.Tensor, size: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
    """Resample bilinearly with antialiasing, so that position p moves to p × scale + shift."""
    return tf.raw_ops.ScaleAndTranslate(
        images=image[None],
        size=size,
        scale=tf.fill([2], tf.cast(scale, tf.float32)),
        translation=shift,
        kernel_type="triangle",
    )[0]
