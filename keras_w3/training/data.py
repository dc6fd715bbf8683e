"""Samples made ready for training: split, measured and rescaled."""

from dataclasses import dataclass

import numpy as np

from keras_w3.settings import DIAMETER_RANGE, Validation
from keras_w3.supervision.cells import median_diameter
from keras_w3.training.samples import Sample, common_pixel_size, fingerprint
from keras_w3.training.split import limit_pixels, split

# Enlarging further would cost much and show the network nothing new.
MAX_SCALE = 3.0


@dataclass(frozen=True)
class TrainingData:
    """`training` is at the network's scale. `validation` keeps its size, as users' images do."""

    training: list[Sample]
    validation: list[Sample]
    cell_diameter: float
    pixel_size: float | None
    scale: float
    fingerprint: int


def prepare_data(
    samples: list[Sample], validation: list[Sample] | None, seed: int, rescale: bool = True
) -> TrainingData:
    """Without `validation`, a part of `samples` is held out."""
    rng = np.random.default_rng(seed)
    diameter = median_diameter(sample.labels for sample in samples)
    wanted_diameter = float(np.clip(diameter, *DIAMETER_RANGE)) if rescale else diameter
    scale = min(wanted_diameter / diameter, MAX_SCALE)
    training = samples
    if validation is None:
        training, validation = split(rng, samples, validation_pixels(scale))
    return TrainingData(
        training=[sample.rescaled(scale) for sample in training],
        validation=limit_pixels(rng, validation, validation_pixels(scale)),
        cell_diameter=diameter,
        pixel_size=common_pixel_size(samples),
        scale=scale,
        fingerprint=fingerprint([*training, *validation]),
    )


def validation_pixels(scale: float) -> float:
    """The most to validate on: the limit holds both before and after rescaling."""
    return Validation.max_pixels / max(scale, 1) ** 2
