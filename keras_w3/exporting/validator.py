"""Scoring a network on the validation data, through the SavedModel's own processing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Self

import numpy as np
import tensorflow as tf

from keras_w3.graph.convolutions import Network
from keras_w3.graph.maps import predict_maps
from keras_w3.graph.rules import decode
from keras_w3.metrics.incomplete import MatchCounts, count_matches, total
from keras_w3.metrics.panoptic import Scores, pool, score
from keras_w3.metrics.uncertainty import gain_error
from keras_w3.models.outputs import MAPS
from keras_w3.progress import UNWATCHED, Progress
from keras_w3.samples.coverage import Coverage, clear_level, estimate_coverage
from keras_w3.samples.sample import Sample
from keras_w3.samples.split import limit_pixels
from keras_w3.startup import usable_cores


class Validator:
    """Runs the network once; then `scores` is cheap for any rule and thresholds.

    Scores allow for the cells that the network finds missing from the labels.
    """

    def __init__(
        self,
        network: Network,
        samples: Sequence[Sample],
        scale: float,
        progress: Progress = UNWATCHED,
    ) -> None:
        self.samples, self.progress = samples, progress
        self._counts: dict[tuple, list[MatchCounts]] = {}
        self.scale = tf.constant(scale)
        self._maps_of = tf.function(
            partial(predict_maps, network),
            input_signature=[
                tf.TensorSpec([None, None, None]),
                tf.TensorSpec([]),
            ],
            autograph=False,
        )
        self.maps = [self._predict(sample.image, self.scale) for sample in samples]
        self._clear_level = clear_level(samples, self.maps)
        self.chance = estimate_coverage(samples, samples, self.maps, self._clear_level).chance

    def coverage_of(self, training: Sequence[Sample], windows: Sequence[Sample]) -> Coverage:
        """Estimate how completely `training` is annotated, from the `windows` cut out of it.

        Both are at the network's scale.
        """
        maps = [self._predict(window.image, tf.constant(1.0)) for window in windows]
        return estimate_coverage(training, windows, maps, self._clear_level)

    def limited_to(self, max_pixels: float) -> Self:
        """Return a validator of windows from the same samples, without running the network."""
        as_images = [
            replace(each, image=maps) for each, maps in zip(self.samples, self.maps, strict=True)
        ]
        part = copy(self)
        part.samples = limit_pixels(np.random.default_rng(0), as_images, max_pixels)
        part.maps, part._counts = [np.ascontiguousarray(each.image) for each in part.samples], {}
        return part

    def labels(self, rule: str, thresholds: Mapping[str, float]) -> list[np.ndarray]:
        self.progress.check()
        decoder = _traced_rule(rule, tuple(thresholds))
        values = tf.constant(list(thresholds.values()), tf.float32)
        # Most steps of a rule use one core only.
        with ThreadPoolExecutor(usable_cores()) as threads:
            return list(
                threads.map(lambda maps: decoder(maps, values, self.scale).numpy(), self.maps)
            )

    def scores(self, rule: str, thresholds: Mapping[str, float]) -> Scores:
        pairs = zip(self.labels(rule, thresholds), self.samples, strict=True)
        scores = pool(score(found, sample.labels) for found, sample in pairs)
        return replace(
            scores, fp=round(total(self.counts(rule, thresholds)).false_cells(self.chance))
        )

    def pq(self, rule: str, thresholds: Mapping[str, float]) -> float:
        return total(self.counts(rule, thresholds)).pq(self.chance)

    def gain_error(
        self, rule: str, before: Mapping[str, float], after: Mapping[str, float]
    ) -> float:
        return gain_error(self.counts(rule, before), self.counts(rule, after), self.chance)

    def counts(self, rule: str, thresholds: Mapping[str, float]) -> list[MatchCounts]:
        """Return each sample's match counts, which are cached."""
        key = (rule, *thresholds.items())
        if key not in self._counts:
            pairs = zip(self.labels(rule, thresholds), self.samples, strict=True)
            self._counts[key] = [
                count_matches(found, each.labels, each.unchecked) for found, each in pairs
            ]
        return self._counts[key]

    def _predict(self, image: np.ndarray, scale: tf.Tensor) -> np.ndarray:
        self.progress.check()
        return self._maps_of(image, scale).numpy()


@cache
def _traced_rule(rule: str, names: tuple[str, ...]) -> tf.types.experimental.ConcreteFunction:
    def apply(maps: tf.Tensor, values: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        return decode(rule, maps, dict(zip(names, tf.unstack(values), strict=True)), scale)

    specs = (tf.TensorSpec([None, None, len(MAPS)]), tf.TensorSpec([len(names)]), tf.TensorSpec([]))
    return tf.function(apply, autograph=False).get_concrete_function(*specs)
