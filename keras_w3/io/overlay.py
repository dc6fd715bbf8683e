"""Cell outlines drawn over an image, to check a result by eye."""

import numpy as np
from skimage.color import hsv2rgb
from skimage.segmentation import find_boundaries

_GOLDEN_RATIO = 0.618034


def draw_overlay(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return uint8 [H, W, 3]: `image` in grey, each cell outlined in a colour of its own."""
    grey = np.atleast_3d(image)[..., :3].mean(axis=-1, dtype=np.float32)
    picture = np.repeat(_stretch(grey, labels > 0)[..., None], 3, axis=-1)
    outline = find_boundaries(labels, mode="inner") & (labels > 0)
    hues = np.arange(max(labels.max(), 0) + 1) * _GOLDEN_RATIO % 1
    colours = hsv2rgb(np.stack(np.broadcast_arrays(hues, 0.8, 1.0), axis=-1))
    picture[outline] = 255 * colours[labels[outline]]
    return picture


def _stretch(grey: np.ndarray, in_cell: np.ndarray) -> np.ndarray:
    finite = np.isfinite(grey)
    # The cells set the range too, or a sparse field would show only its noise.
    ranges = [np.percentile(grey[at], [0.5, 99.5]) for at in (finite, finite & in_cell) if at.any()]
    if not ranges or np.ptp(ranges) == 0:
        return np.zeros(grey.shape, np.uint8)
    scaled = (np.where(finite, grey, np.min(ranges)) - np.min(ranges)) / np.ptp(ranges)
    return (255 * np.clip(scaled, 0, 1)).astype(np.uint8)
