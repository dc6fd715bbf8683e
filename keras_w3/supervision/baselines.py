"""The weight maps that the paper compares W3 with."""

import numpy as np
from scipy import ndimage

from keras_w3.labels.cells import renumber
from keras_w3.supervision.classes import UNANNOTATED

# These values are those of Ronneberger et al. 2015.
BORDER_WEIGHT, BORDER_SIGMA = 10.0, 5.0
# Beyond this the border term is below a thousandth of its peak.
BORDER_REACH = 19


def balanced_weights(classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the balanced weight map, BWM, in which each class weighs the same in total.

    The training set's mean weight is 1.
    """
    by_class = np.sum(counts) / (3 * np.maximum(counts, 1))
    return np.where(classes == UNANNOTATED, 0, by_class[classes]).astype(np.float32)


def unet_weights(classes: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the U-Net weight map, UNET.

    It is class balance plus a Gaussian of the summed distances to the two nearest cells.
    """
    nearest, second = np.full((2, *labels.shape), np.inf)
    cells = np.maximum(renumber(labels), 0)
    for label, box in enumerate(ndimage.find_objects(cells), 1):
        near = tuple(slice(max(s.start - BORDER_REACH, 0), s.stop + BORDER_REACH) for s in box)
        distance = ndimage.distance_transform_edt(cells[near] != label)
        second[near] = np.minimum(second[near], np.maximum(nearest[near], distance))
        nearest[near] = np.minimum(nearest[near], distance)
    border = BORDER_WEIGHT * np.exp(-np.square(nearest + second) / (2 * BORDER_SIGMA**2))
    return (balanced_weights(classes, counts) + border * (classes != UNANNOTATED)).astype(
        np.float32
    )
