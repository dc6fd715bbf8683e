"""The Triplex weight map, W3 (Eq. 3 of the paper), as docs/method.md interprets it."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from keras_w3.arguments import as_positive, wrong
from keras_w3.io.images.arrays import as_array
from keras_w3.models.outputs import BACKGROUND, CELL, CLASSES, TOUCHING
from keras_w3.supervision.classes import UNANNOTATED


def triplex_weights(
    classes: np.ndarray, counts: np.ndarray, beta: float, sigma: float, tempered: bool = True
) -> np.ndarray:
    """Return the Triplex weight map of one image.

    Parameters
    ----------
    classes : array [H, W]
        What `three_classes` returned.
    counts : array of 3 numbers
        What `count_classes` returned for the whole training set. The paper's ν is their sum.
    beta : float
        How far from a cell the background still matters, in pixels.
    sigma : float
        How far a contour's weight reaches into its cell, in pixels.
    tempered : bool
        Take the square root of the paper's weights.

    Returns
    -------
    numpy.ndarray
        float32 [H, W], with 0 where the classes are not annotated.

    Examples
    --------
    >>> classes = keras_w3.three_classes(truth)
    >>> weights = keras_w3.triplex_weights(classes, keras_w3.count_classes([classes]), 16, 3)
    >>> bool(weights[classes == 2].min() > weights[classes == 0].max())
    True
    """
    classes = np.asarray(as_array("classes", classes))
    beta, sigma = as_positive("beta", beta), as_positive("sigma", sigma)
    if np.shape(counts) != (len(CLASSES),):
        raise wrong("counts", "the three numbers that count_classes returns", counts)
    background_weight, cell_weight, touching_weight = np.sum(counts) / np.maximum(counts, 1)
    nearness_to_cells = _nearness(classes > BACKGROUND, beta)
    weights = np.select(
        [classes == BACKGROUND, classes == CELL, classes == TOUCHING],
        [
            background_weight + cell_weight * nearness_to_cells,
            cell_weight * _cell_emphasis(classes, beta, sigma),
            touching_weight,
        ],
    )
    return (np.sqrt(weights) if tempered else weights).astype(np.float32)


def _cell_emphasis(classes: np.ndarray, beta: float, sigma: float) -> np.ndarray:
    """Return the cell pixels' weights by lines 2 and 3 of Eq. 3, in units of ν / n1."""
    cell = classes == CELL
    # A cell may go on beyond the image or into unannotated pixels, so neither makes a contour.
    contour = cell & ~ndimage.binary_erosion(cell | (classes == UNANNOTATED), border_value=1)
    if not contour.any():
        return np.ones(classes.shape)
    on_contour = 1 + _nearness(skeletonize(cell), beta)
    distance, nearest = ndimage.distance_transform_edt(~contour, return_indices=True)
    inside = 1 + on_contour[tuple(nearest)] * np.exp(-np.square(distance / sigma))
    return np.where(contour, on_contour, inside)


def _nearness(target: np.ndarray, beta: float) -> np.ndarray:
    """Return φ_β of the distance to `target`: 1 on it, falling to 0 at `beta` pixels."""
    if not target.any():
        return np.zeros(target.shape)
    return np.maximum(1 - ndimage.distance_transform_edt(~target) / beta, 0)
