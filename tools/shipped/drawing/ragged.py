"""Cells whose stain fills their outline only in part, on grounds that are no cells."""

import numpy as np
from scipy import ndimage

from keras_w3.supervision.depth import distance_map
from tools.shipped.drawing.chance import clouds, log_uniform, sometimes, specks
from tools.shipped.drawing.shapes import draw_round_cells, draw_squeezed_cells


def draw_surface_stain(
    rng: np.random.Generator, side: int, diameter: float
) -> tuple[np.ndarray, np.ndarray]:
    """Immune cells in a sharp section: frayed rings of very unequal brightness on a dark ground."""
    labels = draw_squeezed_cells(rng, side, diameter)
    distance, count = distance_map(labels), labels.max() + 1
    # The ring of a cell that is cut near its top closes into a patch.
    ring_at, width = rng.uniform(0.15, 0.45, count), rng.uniform(0.12, 0.4, count)
    frayed = distance + rng.uniform(0.08, 0.24) * clouds(
        rng, side, diameter * rng.uniform(0.05, 0.12)
    )
    ring = np.exp(-np.square((frayed - ring_at[labels]) / width[labels]))
    inside = rng.uniform(0.05, 0.45, count)[labels] * (frayed > ring_at[labels])
    patches = sum(
        rng.uniform(0.25, 0.65) * clouds(rng, side, grain) for grain in (0.8, diameter / 5)
    )
    own = rng.uniform(0.4, 0.85) * np.clip(rng.normal(size=count), -2, 2)
    light = (ring + inside) * np.exp(own[labels] + patches) * (labels > 0)
    light /= np.quantile(light[labels > 0], 0.95) if count > 1 else 1
    stray = np.exp(clouds(rng, side, 0.9) + 0.6 * clouds(rng, side, diameter))
    light += log_uniform(rng, 0.001, 0.015) * stray
    light += sometimes(rng, 0.6, 0.1, 0.5) * specks(rng, side, int(rng.integers(80)), 0.8)
    image = ndimage.gaussian_filter(light, rng.uniform(0.4, 0.5 + diameter / 35))
    image += rng.uniform(0.05, 0.5) * ndimage.gaussian_filter(light, diameter / 5)
    image += log_uniform(rng, 0.003, 0.05) * np.sqrt(image + 0.05) * rng.normal(size=image.shape)
    return np.minimum(image, log_uniform(rng, 0.8, 4)), labels


def draw_mitoses(
    rng: np.random.Generator, side: int, diameter: float
) -> tuple[np.ndarray, np.ndarray]:
    """A few nuclei of condensed, lumpy chromatin among yolk or other granules."""
    labels = draw_round_cells(rng, side, diameter)
    kept = rng.permutation(labels.max())[: int(rng.integers(2, 12))] + 1
    labels = np.where(np.isin(labels, kept), labels, 0)
    grain = max(diameter * rng.uniform(0.035, 0.09), 1)
    body = ndimage.gaussian_filter(np.float32(labels > 0), grain)
    chromatin = body * np.exp(rng.uniform(0.1, 0.4) * clouds(rng, side, grain))
    image = chromatin + rng.uniform(0.15, 0.6) * granules(rng, side, diameter) * (1 - body)
    return image + log_uniform(rng, 0.01, 0.08) * rng.normal(size=image.shape), labels


def granules(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """A ground of grains much smaller than a cell, in patches, whose brightest reach about 1."""
    grain = np.clip(diameter * rng.uniform(0.04, 0.13), 0.8, 6)
    patches = rng.uniform(0.1, 0.5) * clouds(rng, side, grain * rng.uniform(3, 10))
    ground = np.exp(rng.uniform(0.3, 0.7) * clouds(rng, side, grain) + patches)
    if rng.random() < 0.5:
        ground = ground + 4 * specks(rng, side, int(side**2 / (40 * grain**2)), grain)
    return ground / np.quantile(ground, 0.99)
