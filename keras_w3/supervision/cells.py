"""Where the annotated cells are, and how large."""

from collections.abc import Iterable

import numpy as np


def cell_centres(labels: np.ndarray) -> np.ndarray:
    """Return the (row, column) centroid of each cell, [cells, 2]."""
    positions = np.nonzero(labels > 0)
    _, cell, areas = np.unique(labels[positions], return_inverse=True, return_counts=True)
    return np.stack([np.bincount(cell, axis) / areas for axis in positions], axis=1)


def median_diameter(label_images: Iterable[np.ndarray]) -> float:
    """Return the diameter of a disc with the median cell's area. There must be a cell."""
    areas = [np.unique(labels[labels > 0], return_counts=True)[1] for labels in label_images]
    return float(2 * np.sqrt(np.median(np.concatenate(areas)) / np.pi))


def number_cells(labels: np.ndarray) -> np.ndarray:
    """Number the cells from 0 in the order of their ids, and give other pixels -1."""
    return np.where(labels > 0, np.searchsorted(np.unique(labels[labels > 0]), labels), -1)
