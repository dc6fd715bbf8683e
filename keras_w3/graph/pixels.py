"""Some pixels of a plane as a list, so that work follows their number and not the plane's size."""

from typing import NamedTuple

import tensorflow as tf

from keras_w3.graph.forest import flat, spread


class Pixels(NamedTuple):
    """`positions` are flat and ascending. Values that go with them are vectors in that order."""

    positions: tf.Tensor
    shape: tf.Tensor

    @classmethod
    def of(cls, mask: tf.Tensor) -> "Pixels":
        return cls(tf.cast(flat(tf.where(flat(mask))), tf.int32), tf.shape(mask))

    def read(self, planes: tf.Tensor) -> tf.Tensor:
        """Return [C, pixels] from [H, W, C]."""
        rows = tf.reshape(planes, [-1, tf.shape(planes)[-1]])
        return tf.transpose(tf.gather(rows, self.positions))

    def paint(self, values: tf.Tensor) -> tf.Tensor:
        """Return [H, W], with 0 at all other pixels."""
        return tf.reshape(spread(values, self.positions, tf.reduce_prod(self.shape)), self.shape)


PIXELS_SPEC = Pixels(tf.TensorSpec([None], tf.int32), tf.TensorSpec([2], tf.int32))
