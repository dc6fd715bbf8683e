"""Standard errors of a validation PQ, and of the gain of one setting over another."""

import math
from collections.abc import Sequence

import numpy as np

from keras_w3.metrics.incomplete import MatchCounts, total


def pq_error(counts: Sequence[MatchCounts], chance: float) -> float:
    """Return the standard error of the PQ of images with these `counts`.

    It is the larger of two estimates: one from how the images differ, and one from how few cells
    there are, which holds even for one image.
    """
    whole = total(counts)
    # Two pseudo-counts, one found and one missed, keep the error of a few perfect cells above 0.
    cells = whole.tp + whole.fn + 2
    share = (whole.pq(chance) * (cells - 2) + 1) / cells
    return max(_jackknife(_leaving_one_out(counts, chance)), math.sqrt(share * (1 - share) / cells))


def gain_error(before: Sequence[MatchCounts], after: Sequence[MatchCounts], chance: float) -> float:
    """Return the standard error of the difference in PQ between two results on the same images."""
    between_images = _jackknife(_leaving_one_out(after, chance) - _leaving_one_out(before, chance))
    first, second = total(before), total(after)
    # Each cell that is found or lost moves the PQ by about half of one cell's share.
    changed = abs(second.tp - first.tp) + abs(
        second.false_cells(chance) - first.false_cells(chance)
    )
    cells = first.tp + (first.false_cells(chance) + first.fn) / 2
    return max(between_images, first.pq(chance) * math.sqrt(changed) / (2 * max(cells, 1)))


def _leaving_one_out(counts: Sequence[MatchCounts], chance: float) -> np.ndarray:
    rests = np.subtract(total(counts), counts)
    return np.array([MatchCounts(*rest).pq(chance) for rest in rests if len(counts) > 1])


def _jackknife(estimates: np.ndarray) -> float:
    return float(np.sqrt(np.var(estimates) * (len(estimates) - 1))) if len(estimates) else 0.0
