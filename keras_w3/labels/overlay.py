"""Cell outlines drawn over an image, to check a result by eye."""

import colorsys
import math

import numpy as np

from keras_w3.labels.bands import row_bands
from keras_w3.labels.tracing import rim

GREYS, HUES = 224, 32
# This step makes cells with consecutive numbers, which are often neighbours, differ most in hue.
_HUE_STEP = 13
PALETTE = np.array(
    [(255 * grey / (GREYS - 1),) * 3 for grey in range(GREYS)]
    + [np.multiply(colorsys.hsv_to_rgb(hue / HUES, 0.8, 1), 255) for hue in range(HUES)]
).astype(np.uint8)
_PIXELS_FOR_RANGE = 2**20


def draw_overlay(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return uint8 [H, W, 3]: `image` in grey, each cell outlined in a colour of its own."""
    return PALETTE[overlay_indices(image, labels)]


def overlay_indices(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the overlay as uint8 [H, W] indices into `PALETTE`, in a third of RGB's memory."""
    step = math.ceil(math.sqrt(labels.size / _PIXELS_FOR_RANGE))
    low, high = _display_range(_grey(image[::step, ::step]), labels[::step, ::step] > 0)
    picture = np.empty(labels.shape, np.uint8)
    for rows in row_bands(labels.shape):
        scaled = (_grey(image[rows]) - low) / ((high - low) or 1)
        # Unlike clip, these turn NaN into black.
        picture[rows] = (GREYS - 1) * np.fmin(np.fmax(scaled, 0), 1)
        above = min(rows.start, 1)
        outline = rim(labels[rows.start - above : rows.stop + 1])[above:][: len(scaled)]
        picture[rows][outline] = GREYS + labels[rows][outline] % HUES * _HUE_STEP % HUES
    return picture


def _grey(image: np.ndarray) -> np.ndarray:
    channels = np.moveaxis(np.atleast_3d(image), -1, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.sum([each.astype(np.float32) for each in channels], axis=0)


def _display_range(grey: np.ndarray, in_cell: np.ndarray) -> tuple[float, float]:
    finite = np.isfinite(grey)
    # The cells set the range too, or a sparse field would show only its noise.
    ranges = [np.percentile(grey[at], [0.5, 99.5]) for at in (finite, finite & in_cell) if at.any()]
    return (float(np.min(ranges)), float(np.max(ranges))) if ranges else (0.0, 0.0)
