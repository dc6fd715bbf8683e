"""Random numbers and textures."""

import numpy as np
from scipy import fft, ndimage


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sometimes(rng: np.random.Generator, chance: float, low: float, high: float) -> float:
    """Uniform from `low` to `high` with that `chance`, and otherwise 0."""
    return rng.uniform(low, high) * (rng.random() < chance)


def clouds(rng: np.random.Generator, side: int, grain: float) -> np.ndarray:
    """A square of noise with unit variance, blurred over `grain` pixels."""
    spectrum = fft.rfft2(rng.standard_normal((side, side), np.float32))
    spectrum[0, 0] = 0
    field = fft.irfft2(ndimage.fourier_gaussian(spectrum, grain, side), (side, side))
    return field / field.std()


def specks(rng: np.random.Generator, side: int, count: int, radius: float) -> np.ndarray:
    """A square with Gaussian spots whose heights are from 0.3 to 1."""
    points = np.zeros((side, side), np.float32)
    points[tuple(rng.integers(side, size=(2, count)))] = rng.uniform(0.3, 1, count)
    return ndimage.gaussian_filter(points, radius) * 2 * np.pi * radius**2
