"""A trained network as a function of constants."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from keras_w3.graph.convolutions import Network, as_named_function
from keras_w3.models.folder import MAPS_PART, SIZE_PART
from keras_w3.models.outputs import ABSENT_LOGITS, CLASSES, MAPS, PROBABILITIES, outputs_of
from keras_w3.network.conversion import fold_batch_norm
from keras_w3.network.features import InputFeatures, features_of
from keras_w3.network.unet import size_outputs_only, without_size_outputs


def freeze(network: keras.Model, convolutions: Network | None = None) -> Network:
    """Return a function that gives the logits of the `MAPS`, constant for any `network` lacks.

    Given `convolutions`, they stand in for all that follows the input features.
    """
    network = without_size_outputs(network)
    own = outputs_of(network.output_shape)
    own_logits_of = _after_features(network, convolutions or _as_constants(MAPS_PART, network))

    def logits_of(images: tf.Tensor) -> tf.Tensor:
        logits = own_logits_of(images)
        planes = [
            logits[..., own.index(name)]
            if name in own
            else tf.fill(tf.shape(logits)[:-1], ABSENT_LOGITS[name])
            for name in MAPS
        ]
        return tf.stack(planes, axis=-1)

    return own_logits_of if own == MAPS else logits_of


def freeze_size_outputs(network: keras.Model) -> Network | None:
    """Return a function that gives the `SIZE_OUTPUTS` at an eighth of the resolution.

    Return None if `network` has no such outputs.
    """
    part = size_outputs_only(network)
    return None if part is None else _after_features(part, _as_constants(SIZE_PART, part))


def _after_features(network: keras.Model, convolutions: Network) -> Network:
    def logits_of(images: tf.Tensor) -> tf.Tensor:
        first = features_of(network)
        logits = convolutions(first.call(images) if isinstance(first, InputFeatures) else images)
        return tf.ensure_shape(logits, network.output_shape)

    return logits_of


def _as_constants(part: str, network: keras.Model) -> Network:
    """Return the convolutions of `network` in float32, without batch norm or variables.

    Given one image and weights in variables, oneDNN on an AVX2 processor falls back to a
    convolution that is some 300 times slower.
    """
    folded = fold_batch_norm(network)
    body = keras.Model(features_of(folded).output, folded.output)
    weights = body.get_weights()

    def logits_of(features: tf.Tensor) -> tf.Tensor:
        # Unless it knows the channel count, Keras compiles with XLA, which TF Serving lacks.
        features = tf.ensure_shape(features, body.input_shape)
        return body.stateless_call(list(map(tf.constant, weights)), [], features)[0]

    return as_named_function(part, logits_of)


def combine(networks: Sequence[Network]) -> Network:
    """Return the paper's ensemble, COMB, whose logits are the members' mean probabilities.

    These therefore go through a second softmax.
    """

    def logits_of(images: tf.Tensor) -> tf.Tensor:
        outputs = [network(images) for network in networks]
        probabilities = tf.add_n([tf.nn.softmax(logits[..., PROBABILITIES]) for logits in outputs])
        others = tf.add_n([logits[..., len(CLASSES) :] for logits in outputs])
        return tf.concat([probabilities, others], axis=-1) / len(networks)

    return logits_of
