"""How likely each cell is to be right, from the maps that it was decoded from."""

import numpy as np
from scipy.special import expit

from keras_w3.labels.tracing import rim
from keras_w3.models.outputs import CELL, DEPTH, TOUCHING

# These logistic weights were fitted to rank the validation cells of the benchmark sets: see
# docs/method.md.
BIAS, DEPTH_SPREAD, UNCERTAINTY, ODD_SIZE, CONTACT = -5.1, 25.2, -1.48, -0.25, 2.76
USUAL_AREA_IN_NETWORK_PIXELS = 330


def rate_cells(labels: np.ndarray, maps: np.ndarray, scale: float) -> np.ndarray:
    """Return a confidence from 0 to 1 for each cell of `labels`, numbered from 1 without gaps."""
    inside, on_rim = labels > 0, rim(labels)
    cells, count = labels[inside] - 1, int(labels.max())
    area = np.bincount(cells, minlength=count)
    depth, cell = maps[..., DEPTH][inside], maps[..., CELL][inside]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells, values, count) / area

    # Where the network is unsure of an outline, the distance map no longer spans 0 to 1 in a cell.
    depth_spread = np.sqrt(np.maximum(mean(depth * depth) - mean(depth) ** 2, 0))
    uncertainty = np.log(1.01 - mean(cell))
    odd_size = np.log(area * scale**2 / USUAL_AREA_IN_NETWORK_PIXELS) ** 2
    # Touching pixels on the rim lower the cell class, but are no sign of a mistake.
    rim_cells = labels[on_rim] - 1
    rim_length = np.maximum(np.bincount(rim_cells, minlength=count), 1)
    contact = np.bincount(rim_cells, maps[..., TOUCHING][on_rim], count) / rim_length
    return expit(
        BIAS
        + DEPTH_SPREAD * depth_spread
        + UNCERTAINTY * uncertainty
        + ODD_SIZE * odd_size
        + CONTACT * contact
    )
