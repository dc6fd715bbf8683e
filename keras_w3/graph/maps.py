"""From a normalised image, through the network, to maps at the image's own size."""

import tensorflow as tf

from keras_w3.graph.frozen import Network
from keras_w3.network.unet import SIZE_MULTIPLE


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


def rescale(image: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    """Resize [H, W, C] by the factor `scale`."""
    size = tf.round(tf.cast(tf.shape(image)[:2], tf.float32) * scale)
    return _resize(image, tf.maximum(tf.cast(size, tf.int32), 1))


def predict_maps(network: Network, normalised: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    """Return [H, W, 4], the three probabilities and depth, with the network run at `scale`."""
    seen = rescale(normalised, scale)
    height, width = tf.shape(seen)[0], tf.shape(seen)[1]
    padded = tf.pad(seen, [[0, -height % SIZE_MULTIPLE], [0, -width % SIZE_MULTIPLE], [0, 0]])
    logits = _resize(network(padded[None])[0, :height, :width], tf.shape(normalised)[:2])
    # Plane by plane, because tf.nn.softmax is slow over so short an axis.
    background, cell, touching, depth = tf.unstack(logits, 4, axis=-1)
    highest = tf.maximum(tf.maximum(background, cell), touching)
    odds = [tf.exp(logit - highest) for logit in (background, cell, touching)]
    total = tf.add_n(odds)
    return tf.stack([*(each / total for each in odds), tf.sigmoid(depth)], axis=-1)


def _resize(image: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.cond(
        tf.reduce_all(tf.shape(image)[:2] == size),
        lambda: image,
        lambda: tf.image.resize(image, size, antialias=True),
    )
