"""A trained network as a function of constants."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from keras_w3.network.conversion import fold_batch_norm

# From normalised images [N, H, W, C] to logits [N, H, W, 4].
Network = Callable[[tf.Tensor], tf.Tensor]

# The depth logit of a network that has no such output: every pixel is as deep as can be.
_FULL_DEPTH = 20.0


def freeze(network: keras.Model) -> Network:
    """Return `network` in float32, without batch norm or variables.

    Given one image and weights in variables, oneDNN on an AVX2 processor falls back to a
    convolution that is some 300 times slower.
    """
    folded = fold_batch_norm(network)
    weights = folded.get_weights()
    missing_outputs = 4 - network.output_shape[-1]

    def logits_of(images: tf.Tensor) -> tf.Tensor:
        # Unless it knows the channel count, Keras compiles with XLA, which TF Serving lacks.
        images = tf.ensure_shape(images, network.input_shape)
        logits, _ = folded.stateless_call(list(map(tf.constant, weights)), [], images)
        if missing_outputs:
            return tf.pad(logits, [[0, 0]] * 3 + [[0, 1]], constant_values=_FULL_DEPTH)
        return logits

    return logits_of


def combine(networks: Sequence[Network]) -> Network:
    """The paper's COMB: the mean probabilities serve as logits, and so get a second softmax."""

    def logits_of(images: tf.Tensor) -> tf.Tensor:
        outputs = [network(images) for network in networks]
        probabilities = tf.add_n([tf.nn.softmax(logits[..., :3]) for logits in outputs])
        depth = tf.add_n([logits[..., 3:] for logits in outputs])
        return tf.concat([probabilities, depth], axis=-1) / len(networks)

    return logits_of
