"""Parts of a tissue section that look alike under any stain."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from tools.shipped.drawing.chance import clouds, log_uniform
from tools.shipped.drawing.packing import Cells, as_pairs, outline_distance, paint


def fibres(rng: np.random.Generator, side: int, diameter: float) -> tuple[np.ndarray, np.ndarray]:
    """Return wavy collagen of about unit variance, and its heading at each pixel."""
    rows, columns = np.indices((side, side), np.float32)
    angle, sweep = rng.uniform(0, np.pi), diameter * rng.uniform(1.5, 4)
    cosine, sine = float(np.cos(angle)), float(np.sin(angle))
    across = (
        cosine * rows - sine * columns + rng.uniform(0.2, 0.8) * sweep * clouds(rng, side, sweep)
    )
    slope_down, slope_right = np.gradient(across)
    heading = np.exp(1j * np.arctan2(-slope_right, slope_down))
    across += diameter * rng.uniform(0.02, 0.13) * clouds(rng, side, 0.25 * diameter)
    thickness = max(diameter * log_uniform(rng, 0.03, 0.12), 0.7)
    length = diameter * rng.uniform(0.3, 1.2)
    noise = clouds(rng, 192, 1) + 0.8 * clouds(rng, 192, 3.5)
    samples = [across / thickness % 191, (sine * rows + cosine * columns) / length % 191]
    return ndimage.map_coordinates(noise, samples, order=1) / 1.2, heading


def territories(
    rng: np.random.Generator, centres: np.ndarray, side: int, diameter: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's nearest centre, and its distance to the membrane between two cells."""
    # Half the resolution is enough, and four times as fast.
    half = (side + 1) // 2
    rows, columns = 2.0 * np.indices((half, half))
    wobble = clouds(rng, half, diameter / 7) + 1j * clouds(rng, half, diameter / 7)
    points = columns + 1j * rows + 0.06 * diameter * wobble
    nearest = KDTree(as_pairs(centres)).query(as_pairs(points))[1]
    nearest = nearest.repeat(2, 0).repeat(2, 1)[:side, :side]
    return nearest, ndimage.gaussian_filter(outline_distance(nearest), 0.8)


def nucleoli(rng: np.random.Generator, nuclei: Cells, side: int, size: float) -> np.ndarray:
    """Return up to three discs in each nucleus, of about `size` times its radius."""
    counts = rng.choice(4, len(nuclei.centre), p=[0.2, 0.45, 0.25, 0.1])
    counts[0] = 1
    hosts = nuclei.select(np.repeat(np.arange(len(counts)), counts))
    along, across, scale = rng.uniform(-0.45, 0.45, (3, counts.sum()))
    centre = hosts.centre + hosts.heading * (along * hosts.length + 1j * across * hosts.radius)
    radius = np.maximum(size * hosts.radius * (1 + scale) / np.repeat(counts, counts) ** 0.4, 0.9)
    _, reach, _ = paint(Cells(centre, hosts.heading, radius, 1.15 * radius), side)
    return np.minimum(2 * (1 - reach**2), 1)
