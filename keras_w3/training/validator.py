"""Scoring weights on the validation data, through the SavedModel's own processing."""

from collections.abc import Mapping, Sequence
from functools import cache

import keras
import numpy as np
import tensorflow as tf

from keras_w3.graph.maps import predict_maps
from keras_w3.graph.rules import decode
from keras_w3.metrics.panoptic import Scores, pool, score
from keras_w3.network.conversion import with_precision
from keras_w3.training.samples import Sample


class Validator:
    """`predict` once for a set of weights; then `scores` is cheap for any rule and thresholds."""

    def __init__(self, network: keras.Model, samples: Sequence[Sample], scale: float) -> None:
        self.network = with_precision(network, "float32")
        self.samples = samples
        self.scale = tf.constant(scale)
        self.maps: list[tf.Tensor] = []
        self._maps_of = tf.function(
            lambda image: predict_maps(self.network, image, self.scale),
            input_signature=[tf.TensorSpec(network.input_shape[1:])],
            autograph=False,
        )

    def predict(self, weights: list[np.ndarray]) -> None:
        self.network.set_weights(weights)
        self.maps = [self._maps_of(sample.image) for sample in self.samples]

    def labels(self, rule: str, thresholds: Mapping[str, float]) -> list[np.ndarray]:
        decoder = _traced_rule(rule, tuple(thresholds))
        values = tf.constant(list(thresholds.values()), tf.float32)
        return [decoder(maps, values, self.scale).numpy() for maps in self.maps]

    def scores(self, rule: str, thresholds: Mapping[str, float]) -> Scores:
        truths = (sample.labels for sample in self.samples)
        return pool(map(score, self.labels(rule, thresholds), truths))


@cache
def _traced_rule(rule: str, names: tuple[str, ...]) -> tf.types.experimental.ConcreteFunction:
    def apply(maps: tf.Tensor, values: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        return decode(rule, maps, dict(zip(names, tf.unstack(values), strict=True)), scale)

    specs = (tf.TensorSpec([None, None, 4]), tf.TensorSpec([len(names)]), tf.TensorSpec([]))
    return tf.function(apply, autograph=False).get_concrete_function(*specs)
