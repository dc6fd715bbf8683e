"""From instance labels to the three classes (Eq. 1 of the paper)."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from keras_w3.settings import Settings

UNANNOTATED, BACKGROUND, CELL, TOUCHING = -1, 0, 1, 2


def three_classes(labels: np.ndarray, k: int = Settings.k) -> np.ndarray:
    """Return int32 [H, W]: 0 background, 1 cell, 2 touching, and -1 where `labels` is negative.

    A cell's pixel is touching when at least one pixel of another cell lies in the
    (2k + 1)² window around it.
    """
    labels = np.asarray(labels)
    in_cell = labels > 0
    highest = ndimage.maximum_filter(labels, 2 * k + 1)
    lowest = ndimage.minimum_filter(np.where(in_cell, labels, labels.max()), 2 * k + 1)
    classes = in_cell.astype(np.int32)
    classes[in_cell & (highest != lowest)] = TOUCHING
    classes[labels < 0] = UNANNOTATED
    return classes


def count_classes(class_maps: Iterable[np.ndarray]) -> np.ndarray:
    """Return the pixel counts [n0, n1, n2] over all of `class_maps`."""
    counts = np.zeros(3, np.int64)
    for classes in class_maps:
        counts += [np.count_nonzero(classes == value) for value in (BACKGROUND, CELL, TOUCHING)]
    return counts
