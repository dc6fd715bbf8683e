"""What the shipped model learns from: normalised images [H, W, 1] with complete labels."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.transform import downscale_local_mean

from tools.shipped.drawing.fields import KINDS, draw_any_field

# Each source's share of the crops.
REAL = {"dsb2018": 0.31, "dsb2018-extra": 0.09, "sbsst265": 0.08, "usiigaci": 0.17}
DRAWN = {"sheets": 0.11, "round cells": 0.12, "spread cells": 0.07, "rods": 0.05}

Fields = tuple[list[np.ndarray], list[np.ndarray]]


def write_fields(path: Path, fields: Fields) -> None:
    images, labels = fields
    np.savez(path, *images, *labels)


def read_fields(path: Path) -> Fields:
    arrays = list(np.load(path).values())
    return arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]


def draw_fields(rng: np.random.Generator, kind: str, count: int) -> Fields:
    drawn = [draw_any_field(rng, KINDS[kind]) for _ in range(count)]
    return [normalise_by_labels(*field) for field in drawn], [labels for _, labels in drawn]


def normalise_by_labels(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Near enough to `keras_w3.normalise`, which needs TensorFlow to find what labels tell."""
    blocks = downscale_local_mean(image, 4)
    offset = np.median(blocks)
    deviation = np.abs(blocks - offset)
    in_cells = deviation[labels[::4, ::4] > 0]
    around = np.outer([1, 0, 1, 0, 1], [1, 0, 1, 0, 1])
    speckle = np.square(image - ndimage.median_filter(image, footprint=around))
    noise = np.sqrt(np.median(downscale_local_mean(speckle, 16)))
    contrast = max(
        np.quantile(deviation, 0.99), np.quantile(in_cells, 0.9) if in_cells.size else 0, 10 * noise
    )
    return np.clip((image - offset) / contrast, -8, 8).astype(np.float32)[..., None]
