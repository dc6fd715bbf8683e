"""The table of overlaps between predicted and true cells, which serves every score."""

from dataclasses import dataclass

import numpy as np

from keras_w3.labels.cells import renumber


@dataclass(frozen=True)
class Overlaps:
    """The cells' areas, and the pairs of a predicted and a true cell that share a pixel.

    Cells are numbered from 0 on each side.
    """

    predicted_area: np.ndarray
    true_area: np.ndarray
    # This is true for each predicted cell of which more than half lies on unannotated pixels.
    unverifiable: np.ndarray
    predicted: np.ndarray
    true: np.ndarray
    shared_area: np.ndarray

    @property
    def iou(self) -> np.ndarray:
        """Intersection over union of each pair."""
        both = self.predicted_area[self.predicted] + self.true_area[self.true]
        return self.shared_area / (both - self.shared_area)


def find_overlaps(predicted: np.ndarray, truth: np.ndarray) -> Overlaps:
    """Tabulate two label images of one shape. Where `truth` is negative, pixels count in no area.

    Memory follows the number of pixels and cells, whatever the ids.
    """
    predicted_ids, true_ids, lengths = _runs(predicted.ravel(), truth.ravel())
    predicted_cell, true_cell = (
        np.maximum(renumber(ids), 0).astype(np.intp) - 1 for ids in (predicted_ids, true_ids)
    )

    def areas(cell: np.ndarray, run_lengths: np.ndarray) -> np.ndarray:
        return np.bincount(cell + 1, run_lengths, minlength=1)[1:]

    predicted_area = areas(predicted_cell, lengths * (true_ids >= 0))
    true_area = areas(true_cell, lengths)
    unverifiable = areas(predicted_cell, lengths * (true_ids < 0)) > predicted_area
    shared = (predicted_cell >= 0) & (true_cell >= 0)
    stride = max(len(true_area), 1)
    pairs, pair = np.unique((predicted_cell * stride + true_cell)[shared], return_inverse=True)
    shared_area = np.bincount(pair, lengths[shared])
    return Overlaps(
        predicted_area, true_area, unverifiable, pairs // stride, pairs % stride, shared_area
    )


def _runs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return both values and the length of each run in which neither array changes.

    There are far fewer runs than pixels to sort.
    """
    changes = (first[1:] != first[:-1]) | (second[1:] != second[:-1])
    starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
    return first[starts], second[starts], np.diff(starts, append=len(first))
