"""Intensity augmentation of normalised images [H, W, C]: background near 0, cells near ±1."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from keras_w3.models.outputs import TOUCHING
from keras_w3.settings import Augmentation
from keras_w3.supervision.warp import draw_factor

MEDIAN_WINDOW = 7


def modulate_touching(image: np.ndarray, classes: np.ndarray, amount: float) -> np.ndarray:
    """Blend touching pixels with their 7×7 median: `amount` 1 erases the edge, -1 doubles it."""
    touching = classes == TOUCHING
    margin = (MEDIAN_WINDOW // 2,) * 2
    padded = np.pad(image, (margin, margin, (0, 0)), mode="symmetric")
    windows = sliding_window_view(padded, (MEDIAN_WINDOW,) * 2, axis=(0, 1))[touching]
    ordered = np.sort(windows.reshape(-1, image.shape[-1], MEDIAN_WINDOW**2))
    modulated = image.copy()
    modulated[touching] += amount * (ordered[..., MEDIAN_WINDOW**2 // 2] - image[touching])
    return modulated


def adjust_gamma(image: np.ndarray, gamma: float) -> np.ndarray:
    """Bend intensities by a power law on either side of the background, keeping 0 and ±1."""
    # Without a knee the curve would be infinitely steep at the background, where the noise is.
    knee = 0.1
    bent = ((np.abs(image) + knee) ** gamma - knee**gamma) / ((1 + knee) ** gamma - knee**gamma)
    return np.copysign(bent, image)


def vary_exposure(rng: np.random.Generator, image: np.ndarray, limits: Augmentation) -> np.ndarray:
    """Apply a random gamma, gain and offset, and sometimes noise."""
    image = adjust_gamma(image, draw_factor(rng, limits.gamma_factor))
    image = image * draw_factor(rng, limits.gain_factor) + limits.offset * rng.uniform(-1, 1)
    if rng.random() < limits.noisy_share:
        # Compression, enlargement and denoising all leave noise that spans several pixels.
        grain = max(rng.uniform(-1, 1) * limits.noise_grain, 0)
        noise = ndimage.gaussian_filter(
            rng.standard_normal(image.shape, np.float32), grain, axes=(0, 1)
        )
        image += rng.uniform(0, limits.noise) * noise / (noise.std() or 1)
    return image
