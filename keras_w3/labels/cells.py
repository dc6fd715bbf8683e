"""Where the annotated cells are, and how large."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from skimage.segmentation import relabel_sequential

from keras_w3.settings import DIAMETER_RANGE, MAX_SCALE


def cell_centres(labels: np.ndarray) -> np.ndarray:
    """Return the (row, column) centroid of each cell, [cells, 2]."""
    positions = np.nonzero(labels > 0)
    _, cell, areas = np.unique(labels[positions], return_inverse=True, return_counts=True)
    return np.stack([np.bincount(cell, axis) / areas for axis in positions], axis=1)


def square_around(centre: np.ndarray, side: int, shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Return a window on an image of `shape`, as nearly centred on `centre` as its edges allow."""
    start = np.clip(centre - side / 2, 0, np.maximum(np.subtract(shape, side), 0)).astype(int)
    return tuple(map(slice, start, start + side))


def diameter_of(area: ArrayLike) -> np.ndarray:
    """Return the diameter of a disc of that area."""
    return 2 * np.sqrt(np.divide(area, np.pi))


def cell_areas(label_images: Iterable[np.ndarray]) -> np.ndarray:
    areas = [np.unique(labels[labels > 0], return_counts=True)[1] for labels in label_images]
    return np.concatenate(areas)


def median_diameter(label_images: Iterable[np.ndarray]) -> float:
    """Return the median cell's diameter. There must be a cell."""
    return float(diameter_of(np.median(cell_areas(label_images))))


def network_scale(diameter: float) -> float:
    """Return the factor by which images with cells of that diameter are resized for the network."""
    return min(float(np.clip(diameter, *DIAMETER_RANGE) / diameter), MAX_SCALE)


def renumber(labels: np.ndarray) -> np.ndarray:
    """Return int32 labels numbered from 1 in the order of their ids, and -1 for negative ones."""
    in_cell, numbered = labels > 0, -(labels < 0).astype(np.int32)
    if in_cell.any():
        numbered[in_cell] = relabel_sequential(labels[in_cell].astype(np.uint64))[0]
    return numbered
