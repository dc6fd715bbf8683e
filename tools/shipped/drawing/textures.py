"""Float32 textures of any shape. Smooth ones are made at low resolution, which is faster."""

import numpy as np
from scipy import fft, ndimage

from tools.shipped.drawing.chance import clouds, log_uniform

Shape = tuple[int, ...]


def noise(rng: np.random.Generator, shape: Shape, grain: float) -> np.ndarray:
    """Noise with unit variance, blurred over `grain` pixels."""
    step = max(int(grain / 1.3), 1)
    side = fft.next_fast_len(max(max(shape) // step + 2, 16), real=True)
    return _enlarge(clouds(rng, side, grain / step).astype(np.float32), step, shape)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    step = max(int(sigma / 1.5), 1)
    if step > 1:
        padded = np.pad(ndimage.uniform_filter(image, step), (0, 2 * step), "edge")
        coarse = ndimage.gaussian_filter(padded[::step, ::step], sigma / step, truncate=3)
        return _enlarge(coarse, step, image.shape)
    return ndimage.gaussian_filter(image, sigma, truncate=3)


def puncta(rng: np.random.Generator, density: np.ndarray, radius: float) -> np.ndarray:
    """Spots with heights of about 1. `density` is roughly the share of the area they cover."""
    is_centre = rng.random(density.shape, np.float32) < density / (2 * np.pi * radius**2)
    points = np.zeros(density.shape, np.float32)
    points[is_centre] = rng.lognormal(-0.3, 0.5, int(is_centre.sum()))
    return blur(points, radius) * (2 * np.pi * radius**2)


def threads(rng: np.random.Generator, shape: Shape, grain: float) -> np.ndarray:
    """Winding, broken lines like mitochondria: pieces of the zero contour of noise."""
    lines = np.exp(-np.square(noise(rng, shape, grain) * (grain / rng.uniform(0.6, 1.1))))
    return lines * np.clip(noise(rng, shape, 1.2 * grain) + rng.uniform(0, 0.8), 0, 1.3)


def fibres(rng: np.random.Generator, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Streaks with a mean of about 1, which run the way that the coordinate `along` grows."""
    side, oversampling = 256, 3
    tile = noise(rng, (side, side), oversampling * rng.uniform(0.6, 1.4))
    rows = (along * (oversampling / log_uniform(rng, 8, 40))).astype(np.int32) % side
    columns = (across * oversampling).astype(np.int32) % side
    return np.exp(0.7 * tile - 0.25)[rows, columns]


def _enlarge(coarse: np.ndarray, step: int, shape: Shape) -> np.ndarray:
    if step == 1:
        return coarse[: shape[0], : shape[1]]
    for length in (shape[1], shape[0]):
        index, remainder = np.divmod(np.arange(length), step)
        share, coarse = (remainder / step).astype(np.float32)[:, None], coarse.T
        coarse = coarse[index] * (1 - share) + coarse[index + 1] * share
    return coarse
