"""Estimating PQ from labels that hold only a share of the cells."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from keras_w3.metrics.overlap import find_overlaps
from keras_w3.metrics.panoptic import Scores


class Tally(NamedTuple):
    """Counts from which PQ follows for any chance that a cell was outlined.

    The last two count predicted cells where labels may be missing, by what most of each lies on.
    """

    matched_iou: float
    tp: int
    fp: int
    fn: int
    on_outlines: int
    on_open_ground: int

    def false_cells(self, chance: float) -> float:
        """Cells on open ground are false only beyond the number that were left out.

        That excess covers all cells, so it is scaled down to the share that tp and fn count.
        """
        excess = chance * self.on_open_ground - (1 - chance) * self.on_outlines
        return self.fp - self.on_open_ground + max(excess, 0)

    def pq(self, chance: float) -> float:
        cells = self.tp + (self.false_cells(chance) + self.fn) / 2
        return self.matched_iou / cells if cells else 1.0

    @property
    def noise(self) -> float:
        """About twice the error of a difference between two PQs, on labels with faults."""
        return 1 / (2 * math.sqrt(self.tp + self.fn))


def tally(scores: Scores, places: Iterable[tuple[int, int]]) -> Tally:
    """`scores` take the labels at their word, and `places` are each image's `count_places`."""
    on_outlines, on_open_ground = map(sum, zip(*places, strict=True))
    matched_iou = float(scores.matched_ious.sum())
    return Tally(matched_iou, scores.tp, scores.fp, scores.fn, on_outlines, on_open_ground)


def count_places(
    predicted: np.ndarray, truth: np.ndarray, unchecked: np.ndarray
) -> tuple[int, int]:
    """The number of predicted cells mostly on unchecked outlines, and mostly on open ground."""

    def mostly_on(ground: np.ndarray) -> int:
        overlaps = find_overlaps(predicted, np.where(truth < 0, -1, ground.astype(np.int8)))
        is_mostly = 2 * overlaps.shared_area > overlaps.predicted_area[overlaps.predicted]
        return int(np.count_nonzero(is_mostly & ~overlaps.unverifiable[overlaps.predicted]))

    if not unchecked.any():
        return 0, 0
    return mostly_on(unchecked & (truth > 0)), mostly_on(unchecked & (truth == 0))
