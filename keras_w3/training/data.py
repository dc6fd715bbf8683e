"""A folder made ready for training: split, measured and rescaled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_w3.settings import DIAMETER_RANGE, Validation
from keras_w3.supervision.cells import median_diameter
from keras_w3.training.samples import Sample, common_pixel_size, fingerprint, load_samples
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


def prepare_data(folder: Path, validation_folder: Path | None, seed: int) -> TrainingData:
    rng = np.random.default_rng(seed)
    samples = load_samples(folder)
    diameter = median_diameter(sample.labels for sample in samples)
    scale = min(float(np.clip(diameter, *DIAMETER_RANGE)) / diameter, MAX_SCALE)
    max_pixels = Validation.max_pixels / max(scale, 1) ** 2
    if validation_folder is None:
        training, validation = split(rng, samples, max_pixels)
    else:
        training, validation = samples, load_samples(validation_folder)
    return TrainingData(
        training=[sample.rescaled(scale) for sample in training],
        validation=limit_pixels(rng, validation, max_pixels),
        cell_diameter=diameter,
        pixel_size=common_pixel_size(samples),
        scale=scale,
        fingerprint=fingerprint([*training, *validation]),
    )
