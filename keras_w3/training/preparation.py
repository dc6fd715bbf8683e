"""Samples made ready for training: split, measured and rescaled."""

from dataclasses import dataclass

import numpy as np

from keras_w3.labels.cells import median_diameter, network_scale
from keras_w3.samples.coverage import survey_windows
from keras_w3.samples.sample import Sample, common_channel_names, common_pixel_size, fingerprint
from keras_w3.samples.split import limit_pixels, split, validation_pixels


@dataclass(frozen=True)
class TrainingData:
    """`training` is at the network's scale. `validation` keeps its size, as users' images do.

    `survey` is the part of `training` in which to look for cells that nobody outlined.
    """

    training: list[Sample]
    validation: list[Sample]
    survey: list[Sample]
    cell_diameter: float
    pixel_size: float | None
    channel_names: list[str]
    scale: float
    fingerprint: int


def prepare_data(
    samples: list[Sample], validation: list[Sample] | None, seed: int, rescale: bool = True
) -> TrainingData:
    """Without `validation`, a part of `samples` is held out."""
    rng = np.random.default_rng(seed)
    diameter = median_diameter(sample.labels for sample in samples)
    scale = network_scale(diameter) if rescale else 1.0
    training = samples
    if validation is None:
        training, validation = split(rng, samples, validation_pixels(scale))
    rescaled = [sample.rescaled(scale) for sample in training]
    return TrainingData(
        training=rescaled,
        validation=limit_pixels(rng, validation, validation_pixels(scale)),
        survey=survey_windows(rng, rescaled),
        cell_diameter=diameter,
        pixel_size=common_pixel_size(samples),
        channel_names=common_channel_names(samples),
        scale=scale,
        fingerprint=fingerprint([*training, *validation]),
    )
