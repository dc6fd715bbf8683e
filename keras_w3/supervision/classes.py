"""From instance labels to the three classes (Eq. 1 of the paper)."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from keras_w3.arguments import as_whole
from keras_w3.io.annotations.masks import whole_numbers
from keras_w3.io.images.arrays import as_array
from keras_w3.models.outputs import BACKGROUND, CELL, CLASSES, TOUCHING
from keras_w3.settings import Settings

UNANNOTATED = -1


def three_classes(labels: np.ndarray, k: int = Settings.k) -> np.ndarray:
    """Turn a label image into the classes background, cell and touching.

    Parameters
    ----------
    labels : array of whole numbers [H, W]
        Each positive value is one cell, and negative values are not annotated.
    k : int
        A cell's pixel is touching if another cell has a pixel in the (2k + 1)² window around it.

    Returns
    -------
    numpy.ndarray
        int32 [H, W], with 0 for background, 1 for cell, 2 for touching and -1 for not annotated.

    Examples
    --------
    >>> keras_w3.three_classes(np.array([[0, 1, 1, 2, 2, -1]]), k=1).tolist()
    [[0, 1, 2, 2, 1, -1]]
    """
    labels, k = (
        whole_numbers(np.asarray(as_array("labels", labels)), "`labels`"),
        as_whole("k", k, 0),
    )
    in_cell = labels > 0
    highest = ndimage.maximum_filter(labels, 2 * k + 1)
    lowest = ndimage.minimum_filter(np.where(in_cell, labels, labels.max()), 2 * k + 1)
    classes = in_cell.astype(np.int32)
    classes[in_cell & (highest != lowest)] = TOUCHING
    classes[labels < 0] = UNANNOTATED
    return classes


def count_classes(class_maps: Iterable[np.ndarray]) -> np.ndarray:
    """Count the pixels of each class over a training set, for `triplex_weights`.

    Parameters
    ----------
    class_maps : iterable of arrays
        What `three_classes` returned for each image.

    Returns
    -------
    numpy.ndarray
        The numbers of background, cell and touching pixels.

    Examples
    --------
    >>> keras_w3.count_classes([np.array([[0, 1, 2, 2, -1]])] * 2).tolist()
    [2, 2, 4]
    """
    counts = np.zeros(len(CLASSES), np.int64)
    for classes in class_maps:
        counts += [np.count_nonzero(classes == value) for value in (BACKGROUND, CELL, TOUCHING)]
    return counts
