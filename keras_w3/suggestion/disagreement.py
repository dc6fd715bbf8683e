"""How sure a model is of each cell: whether it finds the same one in the turned image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from keras_w3.labels.cells import cell_centres
from keras_w3.labels.overlap import find_overlaps

VIEWS = 4


@dataclass(frozen=True)
class Detections:
    """The cells of one segmentation that the annotation lacks.

    `cells` are their values in `labels`, and `centres` their rows and columns. `disagreement` is 0
    if every other rotation gives the very same cell, and 1 if none gives any part of it.
    """

    labels: np.ndarray
    cells: np.ndarray
    centres: np.ndarray
    areas: np.ndarray
    disagreement: np.ndarray


def detect_in_rotations(
    segment: Callable[[np.ndarray], np.ndarray], image: np.ndarray, done: np.ndarray
) -> list[Detections]:
    """Segment `image` in each quarter turn, and leave out the cells that lie mostly on `done`.

    `segment` must number its cells from 1 without gaps.
    """
    views = [np.rot90(segment(np.rot90(image, turns)), -turns) for turns in range(VIEWS)]
    detections = []
    for labels in views:
        agreement = np.mean([_best_iou(labels, each) for each in views if each is not labels], 0)
        areas, on_done = (np.bincount(labels.ravel(), w)[1:] for w in (None, done.ravel()))
        is_open = 2 * on_done < areas
        cells, centres = np.flatnonzero(is_open) + 1, cell_centres(labels)[is_open]
        detections.append(
            Detections(labels, cells, centres, areas[is_open], 1 - agreement[is_open])
        )
    return detections


def _best_iou(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    overlaps = find_overlaps(labels, other)
    cells = np.arange(len(overlaps.predicted_area))
    if not overlaps.iou.size:
        return np.zeros(len(cells))
    return ndimage.maximum(overlaps.iou, overlaps.predicted, cells)
