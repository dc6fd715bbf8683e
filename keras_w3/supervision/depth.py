"""The distance map that the network learns as `depth`. It places one seed in each cell."""

import numpy as np
from scipy import ndimage


def distance_map(labels: np.ndarray) -> np.ndarray:
    """Return float32 [H, W]: each cell pixel's distance to its border, and 0 outside cells.

    Distances are divided by the greatest in their cell. Neither the image's edge nor unannotated
    pixels are a border.
    """
    border = np.zeros(labels.shape, bool)
    for grid, marks in ((labels, border), (labels.T, border.T)):
        step = (grid[1:] != grid[:-1]) & (grid[1:] >= 0) & (grid[:-1] >= 0)
        marks[1:] |= step
        marks[:-1] |= step
    in_cell = labels > 0
    relative = in_cell.astype(np.float32)
    if border.any() and in_cell.any():
        distance = ndimage.distance_transform_edt(~border)[in_cell] + 0.5
        ids, cell = np.unique(labels[in_cell], return_inverse=True)
        greatest = ndimage.maximum(distance, cell, np.arange(len(ids)))
        relative[in_cell] = distance / greatest[cell]
    return relative
