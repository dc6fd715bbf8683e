"""Samples made ready for training: split, measured and rescaled."""

import zlib
from dataclasses import dataclass

import numpy as np

from keras_w3.labels.cells import median_diameter, network_scale
from keras_w3.models.checkpoint import DATA_FORMAT
from keras_w3.samples.coverage import coverage_windows
from keras_w3.samples.sample import Sample, common_channel_names, common_pixel_size, fingerprint
from keras_w3.samples.split import limit_pixels, split, split_as_in_format_1, validation_pixels


@dataclass(frozen=True)
class TrainingData:
    """The samples of a fit, and what was measured on them.

    `training` is at the network's scale. `validation` keeps its size, as users' images do. `survey`
    is the part of `training` in which to look for cells that nobody outlined.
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
    samples: list[Sample],
    validation: list[Sample] | None,
    seed: int,
    rescale: bool = True,
    data_format: int = DATA_FORMAT,
) -> TrainingData:
    """Split, measure and rescale the samples. Without `validation`, a part of them is held out.

    A resumed fit gives the `data_format` that it began with, and gets that split and checksum.
    """
    rng = np.random.default_rng(seed)
    diameter = median_diameter(sample.labels for sample in samples)
    scale = network_scale(diameter) if rescale else 1.0
    training, given = samples, fingerprint([*samples, *(validation or [])])
    if data_format == 1:
        if validation is None:
            training, validation = split_as_in_format_1(rng, samples, validation_pixels(scale))
        given = zlib.crc32(b"".join(each.labels.tobytes() for each in [*training, *validation]))
    elif validation is None:
        training, validation = split(rng, samples)
    rescaled = [sample.rescaled(scale) for sample in training]
    return TrainingData(
        training=rescaled,
        validation=limit_pixels(rng, validation, validation_pixels(scale)),
        survey=coverage_windows(rng, rescaled),
        cell_diameter=diameter,
        pixel_size=common_pixel_size(samples),
        channel_names=common_channel_names(samples),
        scale=scale,
        fingerprint=given,
    )
