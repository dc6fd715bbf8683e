"""Scoring a network on the validation data, through the SavedModel's own processing."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import tensorflow as tf

from keras_w3.graph.frozen import Network
from keras_w3.graph.maps import predict_maps
from keras_w3.graph.rules import decode
from keras_w3.metrics.panoptic import Scores, pool, score
from keras_w3.training.samples import Sample


class Validator:
    """Runs the network once; then `scores` is cheap for any rule and thresholds."""

    def __init__(self, network: Network, samples: Sequence[Sample], scale: float) -> None:
        self.samples = samples
        self.scale = tf.constant(scale)
        maps_of = tf.function(
            lambda image: predict_maps(network, image, self.scale),
            input_signature=[tf.TensorSpec([None, None, samples[0].image.shape[-1]])],
            autograph=False,
        )
        self.maps = [maps_of(sample.image) for sample in samples]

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
