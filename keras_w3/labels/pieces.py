"""The connected pieces of each cell, its holes, and what it borders on."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import measure


@dataclass(frozen=True)
class Pieces:
    """The connected components of all cells.

    `labels` [H, W] numbers the pieces from 1. The other arrays are indexed by that number.
    """

    labels: np.ndarray
    cell: np.ndarray
    area: np.ndarray

    def largest_of_each_cell(self) -> np.ndarray:
        """Return the area of each cell's largest piece, [cells + 1]."""
        largest = np.zeros(self.cell.max() + 1, np.intp)
        np.maximum.at(largest, self.cell, self.area)
        return largest


def find_pieces(cells: np.ndarray) -> Pieces:
    """Split `cells` [H, W], which has no negative value. Pixels that share a corner are joined."""
    labels, count = measure.label(cells, return_num=True)
    cell = np.zeros(count + 1, np.intp)
    cell[labels] = cells
    return Pieces(labels, cell, np.bincount(labels.ravel()))


def contacts(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two values at each pixel edge where they differ, in both orders."""
    before, after = [], []
    for first, second in ((labels[:-1], labels[1:]), (labels[:, :-1], labels[:, 1:])):
        differs = first != second
        before.append(first[differs])
        after.append(second[differs])
    return np.concatenate(before + after), np.concatenate(after + before)


def hollow_cells(cells: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Return whether each cell's holes have over half of its own area, [cells + 1]."""
    runs = np.bincount(cells[:, 1:][cells[:, 1:] != cells[:, :-1]], minlength=len(areas))
    runs += np.bincount(cells[:, 0], minlength=len(areas))
    is_hollow = np.zeros(len(areas), bool)
    for cell, box in enumerate(ndimage.find_objects(cells), 1):
        # Filling is slow, and only a cell that some row crosses twice can have a hole.
        if runs[cell] > box[0].stop - box[0].start and cells[box].size > 1.5 * areas[cell]:
            filled = ndimage.binary_fill_holes(cells[box] == cell)
            is_hollow[cell] = filled.sum() > 1.5 * areas[cell]
    return is_hollow
