"""From a normalised image, through the network, to maps at the image's own size."""

from functools import reduce

import tensorflow as tf

from keras_w3.graph.frozen import Network
from keras_w3.models.outputs import DEPTH, MAPS, PROBABILITIES
from keras_w3.settings import SIZE_MULTIPLE


def to_grey(image: tf.Tensor) -> tf.Tensor:
    """Return [H, W, 1] from one channel, RGB or RGBA. Any other channel count is an error."""
    channels = tf.shape(image)[-1]
    check = tf.debugging.Assert(
        (channels == 1) | (channels == 3) | (channels == 4),
        ["This model takes 1 channel, RGB or RGBA. Channels given:", channels],
    )
    with tf.control_dependencies([check]):
        # Measured from the first channel, so that grey stored as RGB comes back bit for bit.
        first = image[..., :1]
        return first + tf.reduce_mean(image[..., :3] - first, axis=-1, keepdims=True)


def to_inputs(image: tf.Tensor, channels: int) -> tf.Tensor:
    """Return [H, W, `channels`]. A one-channel network takes RGB too."""
    if channels == 1:
        return to_grey(image)
    given = tf.shape(image)[-1]
    check = tf.debugging.Assert(
        given == channels, [f"This model takes {channels} channels. Channels given:", given]
    )
    with tf.control_dependencies([check]):
        return tf.identity(image)


def rescale(image: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    """Resize [H, W, C] by the factor `scale`."""
    size = tf.round(tf.cast(tf.shape(image)[:2], tf.float32) * scale)
    return tf.image.resize(image, tf.maximum(tf.cast(size, tf.int32), 1), antialias=True)


def predict_maps(
    network: Network, normalised: tf.Tensor, scale: tf.Tensor, origin: tf.Tensor = (0.0, 0.0)
) -> tf.Tensor:
    """Return the `MAPS` [H, W, maps], with the network run at `scale`.

    A tile whose first row and column are at `origin` is sampled and pooled on the whole's grid.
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
    # Plane by plane, because tf.nn.softmax is slow over so short an axis.
    planes = tf.unstack(tf.transpose(logits, [2, 0, 1]), len(MAPS))
    highest = reduce(tf.maximum, planes[PROBABILITIES])
    odds = [tf.exp(logit - highest) for logit in planes[PROBABILITIES]]
    total = tf.add_n(odds)
    planes[PROBABILITIES] = [each / total for each in odds]
    planes[DEPTH] = tf.sigmoid(planes[DEPTH])
    return tf.transpose(tf.stack(planes), [1, 2, 0])


def _resample(image: tf.Tensor, size: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
    """Antialiased and bilinear. What lies at p in `image` comes to lie at p × scale + shift."""
    return tf.raw_ops.ScaleAndTranslate(
        images=image[None],
        size=size,
        scale=tf.fill([2], tf.cast(scale, tf.float32)),
        translation=shift,
        kernel_type="triangle",
    )[0]
