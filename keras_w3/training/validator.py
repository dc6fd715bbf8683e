"""Scoring a network on the validation data, through the SavedModel's own processing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import tensorflow as tf

from keras_w3.graph.frozen import Network
from keras_w3.graph.maps import predict_maps
from keras_w3.graph.rules import decode
from keras_w3.metrics.incomplete import Tally, count_places, tally
from keras_w3.metrics.panoptic import Scores, pool, score
from keras_w3.training.coverage import Coverage, clear_level, estimate_coverage
from keras_w3.training.samples import Sample


class Validator:
    """Runs the network once; then `scores` is cheap for any rule and thresholds.

    Scores allow for the cells that the network finds missing from the labels.
    """

    def __init__(self, network: Network, samples: Sequence[Sample], scale: float) -> None:
        self.samples = samples
        self.scale = tf.constant(scale)
        self._maps_of = tf.function(
            partial(predict_maps, network),
            input_signature=[
                tf.TensorSpec([None, None, samples[0].image.shape[-1]]),
                tf.TensorSpec([]),
            ],
            autograph=False,
        )
        self.maps = [self._maps_of(sample.image, self.scale).numpy() for sample in samples]
        self._clear_level = clear_level(samples, self.maps)
        self.chance = estimate_coverage(samples, samples, self.maps, self._clear_level).chance

    def coverage_of(self, training: Sequence[Sample], survey: Sequence[Sample]) -> Coverage:
        """Judge `training`, which is at the network's scale, by its part `survey`."""
        maps = [self._maps_of(window.image, 1.0).numpy() for window in survey]
        return estimate_coverage(training, survey, maps, self._clear_level)

    def labels(self, rule: str, thresholds: Mapping[str, float]) -> list[np.ndarray]:
        decoder = _traced_rule(rule, tuple(thresholds))
        values = tf.constant(list(thresholds.values()), tf.float32)
        return [decoder(maps, values, self.scale).numpy() for maps in self.maps]

    def scores(self, rule: str, thresholds: Mapping[str, float]) -> Scores:
        scores, counts = self.tally(rule, thresholds)
        return replace(scores, fp=round(counts.false_cells(self.chance)))

    def tally(self, rule: str, thresholds: Mapping[str, float]) -> tuple[Scores, Tally]:
        """Return the scores that take the labels at their word, and what corrects them."""
        pairs = list(zip(self.labels(rule, thresholds), self.samples, strict=True))
        scores = pool(score(found, sample.labels) for found, sample in pairs)
        places = (count_places(found, sample.labels, sample.unchecked) for found, sample in pairs)
        return scores, tally(scores, places)


@cache
def _traced_rule(rule: str, names: tuple[str, ...]) -> tf.types.experimental.ConcreteFunction:
    def apply(maps: tf.Tensor, values: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        return decode(rule, maps, dict(zip(names, tf.unstack(values), strict=True)), scale)

    specs = (tf.TensorSpec([None, None, 4]), tf.TensorSpec([len(names)]), tf.TensorSpec([]))
    return tf.function(apply, autograph=False).get_concrete_function(*specs)
