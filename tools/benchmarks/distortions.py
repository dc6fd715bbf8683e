"""Test images as another objective, or a careless export, would give them.

They share no code with the artefacts that the network is trained on.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

Pair = tuple[np.ndarray, np.ndarray]
Distortion = Callable[[np.random.Generator, np.ndarray, np.ndarray], Pair]

CAMERA_OFFSET = 100


def enlarge(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray, factor: int) -> Pair:
    """Every pixel gets new noise, as strong as that of the original."""
    large = ndimage.zoom(image, factor, order=1, grid_mode=True, mode="nearest")
    # The difference of two neighbours has √2 times the noise of one.
    noise = 1.4826 * np.median(np.abs(np.diff(image))) / np.sqrt(2)
    large += max(noise, 0.5) * rng.standard_normal(large.shape, np.float32)
    return large, labels.repeat(factor, 0).repeat(factor, 1)


def with_blob(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> Pair:
    """A blob at 20 times the brightest cell. What it hides is not scored."""
    (top, left), (rows, columns) = rng.uniform(0, image.shape), np.indices(image.shape)
    blob = 20 * np.exp(-(np.square(rows - top) + np.square(columns - left)) / (2 * 6**2))
    return image + np.ptp(image) * blob, np.where(blob > 0.1, -1, labels)


def with_bar(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> Pair:
    image, labels = image.copy(), labels.copy()
    image[-20:-12, -100:-20], labels[-20:-12, -100:-20] = 65535, 0
    return image, labels


def with_bright_cells(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> Pair:
    cells = rng.permutation(np.unique(labels[labels > 0]))
    is_bright = np.isin(labels, cells[: max(len(cells) // 10, 1)])
    background = np.median(image[labels == 0])
    return np.where(is_bright, background + 30 * (image - background), image), labels


def rotated(rng: np.random.Generator, image: np.ndarray, labels: np.ndarray) -> Pair:
    angle = rng.uniform(15, 40)
    image = ndimage.rotate(image + CAMERA_OFFSET, angle, order=1)
    return image, ndimage.rotate(labels, angle, order=0)


ENLARGEMENTS: dict[str, Distortion] = {
    f"enlarged {factor} times": partial(enlarge, factor=factor) for factor in (3, 6)
}
ARTEFACTS: dict[str, Distortion] = {
    "a bright blob": with_blob,
    "a bar at 65,535": with_bar,
    "a tenth of the cells 30 times as bright": with_bright_cells,
    "rotated, with black corners": rotated,
}
