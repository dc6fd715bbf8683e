"""The 8-bit copy of a network, and what it costs in accuracy."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np

from keras_w3.exporting.quantisation import quantise
from keras_w3.exporting.validator import Validator
from keras_w3.graph.frozen import freeze
from keras_w3.metrics.incomplete import total
from keras_w3.models.folder import MAPS_PART, SIZE_PART, EightBitCopy
from keras_w3.network.unet import size_outputs_only, without_size_outputs
from keras_w3.runtime.litert import EightBitConvolutions
from keras_w3.samples.sample import Sample
from keras_w3.settings import DEFAULT_METHOD

CALIBRATION_CROPS, CALIBRATION_SIDE = 16, 128


def eight_bit_copy(
    network: keras.Model, samples: Sequence[Sample], crops: int = CALIBRATION_CROPS
) -> EightBitCopy:
    """Quantise `network` for images like the `samples`, which are at its scale."""
    images = _crops_with_cells(samples, crops)
    parts = {MAPS_PART: without_size_outputs(network), SIZE_PART: size_outputs_only(network)}
    return {name: quantise(part, images) for name, part in parts.items() if part is not None}


def eight_bit_cost(
    copy: EightBitCopy, network: keras.Model, validator: Validator, thresholds: Mapping[str, float]
) -> float:
    """Return the PQ that `copy` loses against `network`, which `validator` has run."""
    rounded = freeze(network, EightBitConvolutions(copy[MAPS_PART]))
    other = Validator(rounded, validator.samples, float(validator.scale), validator.progress)
    counts = total(other.counts(DEFAULT_METHOD, thresholds))
    return validator.pq(DEFAULT_METHOD, thresholds) - counts.pq(validator.chance)


def _crops_with_cells(samples: Sequence[Sample], count: int) -> np.ndarray:
    rng, side = np.random.default_rng(0), CALIBRATION_SIDE
    channels = max(sample.image.shape[-1] for sample in samples)
    crops = np.zeros((count, side, side, channels), np.float32)
    for crop, index in zip(crops, np.resize(rng.permutation(len(samples)), count), strict=True):
        sample = samples[int(index)]
        cells, shape = np.flatnonzero(sample.labels > 0), np.array(sample.labels.shape)
        centre = np.unravel_index(rng.choice(cells), shape) if cells.size else shape // 2
        top, left = np.clip(np.array(centre) - side // 2, 0, np.maximum(shape - side, 0))
        window = sample.image[top : top + side, left : left + side]
        crop[: window.shape[0], : window.shape[1]] = window
    return crops
