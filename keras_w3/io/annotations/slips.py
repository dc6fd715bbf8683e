"""Finding odd cells and misoriented annotations, which are more often mistakes than intended."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import ndimage

from keras_w3.labels.pieces import find_pieces, hollow_cells

# These areas are multiples of that of the image's median cell.
SPECK, GIANT = 0.05, 10.0
# Fewer cells are too few for a median, and may land on others' edges by chance.
MIN_CELLS_TO_COMPARE = 5
CLEARLY_BETTER_FIT = 1.4
_REORIENTATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flipped upside down": np.flipud,
    "flipped left to right": np.fliplr,
    "turned by 180°": np.flip,
    "with x and y swapped": np.transpose,
}


def odd_cells(labels: np.ndarray) -> Iterator[str]:
    """Yield a remark for each kind of odd cell in `labels` [H, W], numbered without gaps."""
    cells = np.maximum(labels, 0)
    areas = np.bincount(cells.ravel())
    typical = np.median(areas[1:]) if len(areas) > MIN_CELLS_TO_COMPARE else np.nan
    is_cut = np.zeros(len(areas), bool)
    is_cut[np.r_[cells[0], cells[-1], cells[:, 0], cells[:, -1]]] = True
    tests = {
        "cells in several pieces": find_pieces(cells).largest_of_each_cell() < 0.9 * areas,
        "hollow cells": hollow_cells(cells, areas),
        "specks": (areas < SPECK * typical) & ~is_cut,
        "very large cells": areas > GIANT * typical,
    }
    for kind, is_odd in tests.items():
        if len(odd := np.flatnonzero(is_odd[1:]) + 1):
            y, x = np.unravel_index(np.argmax(cells == odd[0]), cells.shape)
            yield f"{kind}: {len(odd)}, such as at x={x}, y={y}"


def better_orientation(labels: np.ndarray, pixels: np.ndarray) -> str | None:
    """Return the flip or turn with which the outlines fit the image's edges clearly better.

    Return None if there is none.
    """
    if labels.max() < MIN_CELLS_TO_COMPARE:
        return None
    cells, outlines = np.maximum(labels, 0), np.zeros(labels.shape, bool)
    for grid, marks in ((cells, outlines), (cells.T, outlines.T)):
        step = grid[1:] != grid[:-1]
        marks[1:] |= step
        marks[:-1] |= step
    grey = np.atleast_3d(pixels).mean(axis=-1, dtype=np.float32)
    edges = ndimage.gaussian_gradient_magnitude(np.nan_to_num(grey, posinf=0, neginf=0), 1.0)
    turned = {name: turn(outlines) for name, turn in _REORIENTATIONS.items()}
    fits = {name: edges[at].mean() for name, at in turned.items() if at.shape == edges.shape}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > CLEARLY_BETTER_FIT * edges[outlines].mean() else None
