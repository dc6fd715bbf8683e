"""A trained network as a function of constants."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from keras_w3.models.outputs import ABSENT_LOGITS, CLASSES, MAPS, PROBABILITIES, outputs_of
from keras_w3.network.conversion import fold_batch_norm

# From normalised images [N, H, W, C] to logits [N, H, W, outputs].
Network = Callable[[tf.Tensor], tf.Tensor]


def freeze(network: keras.Model, wanted: Sequence[str] = MAPS) -> Network:
    """Return the `wanted` outputs of `network`, in float32 and without batch norm or variables.

    Given one image and weights in variables, oneDNN on an AVX2 processor falls back to a
    convolution that is some 300 times slower.
    """
    folded = fold_batch_norm(network)
    weights = folded.get_weights()
    own = outputs_of(network.output_shape)

    def logits_of(images: tf.Tensor) -> tf.Tensor:
        # Unless it knows the channel count, Keras compiles with XLA, which TF Serving lacks.
        images = tf.ensure_shape(images, network.input_shape)
        logits, _ = folded.stateless_call(list(map(tf.constant, weights)), [], images)
        if own == tuple(wanted):
            return logits
        planes = [
            logits[..., own.index(name)]
            if name in own
            else tf.fill(tf.shape(logits)[:-1], ABSENT_LOGITS[name])
            for name in wanted
        ]
        return tf.stack(planes, axis=-1)

    return logits_of


def combine(networks: Sequence[Network]) -> Network:
    """The paper's COMB: the mean probabilities serve as logits, and so get a second softmax."""

    def logits_of(images: tf.Tensor) -> tf.Tensor:
        outputs = [network(images) for network in networks]
        probabilities = tf.add_n([tf.nn.softmax(logits[..., PROBABILITIES]) for logits in outputs])
        others = tf.add_n([logits[..., len(CLASSES) :] for logits in outputs])
        return tf.concat([probabilities, others], axis=-1) / len(networks)

    return logits_of
