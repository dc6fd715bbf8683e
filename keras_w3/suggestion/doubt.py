"""How sure a model is of each cell: whether it finds the same one in the turned image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from keras_w3.metrics.overlap import find_overlaps
from keras_w3.supervision.cells import cell_centres

VIEWS = 4


@dataclass(frozen=True)
class Sightings:
    """The cells of one segmentation that are still open: their values in `labels`, centres
    (row, column), areas, and doubt, from 0 if other views have the very cell to 1 if none has it.
    """

    labels: np.ndarray
    cells: np.ndarray
    centres: np.ndarray
    areas: np.ndarray
    doubt: np.ndarray


def sight_cells(
    segment: Callable[[np.ndarray], np.ndarray], image: np.ndarray, done: np.ndarray
) -> list[Sightings]:
    """Segment `image` in each quarter turn, and leave out the cells that lie mostly on `done`.

    `segment` must number its cells from 1 without gaps.
    """
    views = [np.rot90(segment(np.rot90(image, turns)), -turns) for turns in range(VIEWS)]
    sightings = []
    for labels in views:
        agreement = np.mean([_best_iou(labels, each) for each in views if each is not labels], 0)
        areas, on_done = (np.bincount(labels.ravel(), w)[1:] for w in (None, done.ravel()))
        is_open = 2 * on_done < areas
        cells, centres = np.flatnonzero(is_open) + 1, cell_centres(labels)[is_open]
        sightings.append(Sightings(labels, cells, centres, areas[is_open], 1 - agreement[is_open]))
    return sightings


def _best_iou(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    overlaps = find_overlaps(labels, other)
    best = np.zeros(len(overlaps.predicted_area))
    np.maximum.at(best, overlaps.predicted, overlaps.iou)
    return best
