"""PNG in and out, for clients that speak REST."""

import tensorflow as tf

_BIT_DEPTH_OFFSET = 24


def decode_image(data: tf.Tensor) -> tf.Tensor:
    """Return the float32 [H, W, 1 or 3] values of a PNG of 8 or 16 bits, without its alpha."""
    pixels = tf.cast(tf.io.decode_png(data, dtype=tf.uint16), tf.float32)
    colours = tf.where(tf.shape(pixels)[-1] >= 3, 3, 1)
    # The decoder stretches 8 bits to 16.
    is_16_bit = tf.strings.substr(data, _BIT_DEPTH_OFFSET, 1) == b"\x10"
    return tf.round(pixels[..., :colours] / tf.where(is_16_bit, 1.0, 257.0))


def encode_labels(labels: tf.Tensor) -> tf.Tensor:
    """Return a 16-bit grey PNG or, past 65,535 cells, an RGB one: id = 65536 R + 256 G + B."""
    ids = labels[..., None]
    return tf.cond(
        tf.reduce_max(labels) <= tf.uint16.max,
        lambda: tf.io.encode_png(tf.cast(ids, tf.uint16)),
        lambda: tf.io.encode_png(tf.cast(ids // [65536, 256, 1] % 256, tf.uint8)),
    )
