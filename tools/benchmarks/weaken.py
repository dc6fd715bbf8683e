"""Full labels made into the incomplete or sloppy ones that labs have."""

from collections.abc import Callable
from functools import partial

import numpy as np

from keras_w3.labels.cells import cell_centres
from keras_w3.supervision.warp import nearest, smooth_noise

Weakening = Callable[[np.random.Generator, np.ndarray], np.ndarray]

# About a cell's radius, so that outlines bend and do not just move.
NOISE_SPACING = 8.0


def keep_share(rng: np.random.Generator, labels: np.ndarray, share: float) -> np.ndarray:
    cells = rng.permutation(np.unique(labels[labels > 0]))
    # Rounded at random, so that images with few cells keep the share on average.
    return _without(labels, cells[int(share * len(cells) + rng.random()) :])


def keep_left_half(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    cells = np.unique(labels[labels > 0])
    return _without(labels, cells[cell_centres(labels)[:, 1] >= labels.shape[1] / 2])


def displace(rng: np.random.Generator, labels: np.ndarray, pixels: float) -> np.ndarray:
    """Move every point by a smooth field with that standard deviation along each axis."""
    height, width = labels.shape
    moved = np.indices(labels.shape) + pixels * smooth_noise(rng, (height, width), NOISE_SPACING)
    return nearest(labels, np.clip(moved, 0, [[[height - 1]], [[width - 1]]]), 0)


def _without(labels: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.where(np.isin(labels, cells), 0, labels)


RANDOM_SHARES = {"full": 1.0, "half": 0.5, "tenth": 0.1}
WEAKENINGS: dict[str, Weakening] = {
    **{name: partial(keep_share, share=share) for name, share in RANDOM_SHARES.items()},
    "left": keep_left_half,
    "displaced": partial(displace, pixels=1.5),
}
