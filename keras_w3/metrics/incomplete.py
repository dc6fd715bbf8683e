"""Estimating PQ from labels that hold only a share of the cells."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from keras_w3.metrics.panoptic import score


class MatchCounts(NamedTuple):
    """Counts from which PQ follows for any `chance`, the probability that a cell was outlined.

    The last two count predicted cells where labels may be missing, by what most of each lies on.
    """

    matched_iou: float
    tp: int
    fp: int
    fn: int
    on_outlines: int
    on_unlabelled: int

    def false_cells(self, chance: float) -> float:
        """Return the estimated number of false positives.

        Cells on unlabelled pixels are false only beyond the number that were left out. That excess
        covers all cells, so it is scaled down to the share that tp and fn count.
        """
        excess = chance * self.on_unlabelled - (1 - chance) * self.on_outlines
        return self.fp - self.on_unlabelled + max(excess, 0)

    def pq(self, chance: float) -> float:
        cells = self.tp + (self.false_cells(chance) + self.fn) / 2
        return self.matched_iou / cells if cells else 1.0

    @property
    def noise(self) -> float:
        """About twice the error of a difference between two PQs, on labels with faults."""
        return 1 / (2 * math.sqrt(self.tp + self.fn))


def count_matches(predicted: np.ndarray, truth: np.ndarray, unchecked: np.ndarray) -> MatchCounts:
    scores = score(predicted, truth)
    in_unchecked = _count_in_unchecked(predicted, truth, unchecked)
    return MatchCounts(
        float(scores.matched_ious.sum()), scores.tp, scores.fp, scores.fn, *in_unchecked
    )


def total(counts: Iterable[MatchCounts]) -> MatchCounts:
    return MatchCounts(*map(sum, zip(*counts, strict=True)))


def _count_in_unchecked(
    predicted: np.ndarray, truth: np.ndarray, unchecked: np.ndarray
) -> tuple[int, int]:
    """Count the predicted cells in unchecked areas: those mostly on outlines, and the others."""
    if not unchecked.any():
        return 0, 0
    inside = predicted > 0
    cells, truth, unchecked = predicted[inside], truth[inside], unchecked[inside]
    ignored, annotated, on_outlines, on_unlabelled = (
        np.bincount(cells, area)
        for area in (truth < 0, truth >= 0, unchecked & (truth > 0), unchecked & (truth == 0))
    )
    first, second = (
        int(np.count_nonzero((2 * area > annotated) & (ignored <= annotated)))
        for area in (on_outlines, on_unlabelled)
    )
    return first, second
