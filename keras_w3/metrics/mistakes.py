"""What went wrong with each cell that has no match."""

import numpy as np

from keras_w3.labels.overlap import Overlaps

# Each unmatched true cell is of one of the first four kinds.
KINDS = ("merged", "split", "misshapen", "missed", "spurious")


def find_mistakes(overlaps: Overlaps) -> dict[str, np.ndarray]:
    """Return a mask over the cells for each kind: predicted ones for spurious, true otherwise.

    merged: most of it lies in a predicted cell that also holds most of another true cell.
    split: two or more predicted cells lie mostly in it.
    missed: less than half of it is predicted as any cell.
    misshapen: none of these.
    spurious: a predicted cell that lies mostly on background.
    """
    true, predicted, shared = overlaps.true, overlaps.predicted, overlaps.shared_area

    def per_true(values: np.ndarray) -> np.ndarray:
        return np.bincount(true, values, len(overlaps.true_area))

    def per_predicted(values: np.ndarray) -> np.ndarray:
        return np.bincount(predicted, values, len(overlaps.predicted_area))

    is_swallowed = shared > overlaps.true_area[true] / 2
    is_fragment = shared > overlaps.predicted_area[predicted] / 2
    tests = {
        "merged": per_true(is_swallowed & (per_predicted(is_swallowed)[predicted] > 1)) > 0,
        "split": per_true(is_fragment) > 1,
        "missed": per_true(shared) < overlaps.true_area / 2,
        "misshapen": np.True_,
    }
    unexplained = per_true(overlaps.iou > 0.5) == 0
    mistakes = {}
    for kind, applies in tests.items():
        mistakes[kind] = unexplained & applies
        unexplained = unexplained & ~applies
    on_background = per_predicted(shared) < overlaps.predicted_area / 2
    return {**mistakes, "spurious": on_background & ~overlaps.unverifiable}
