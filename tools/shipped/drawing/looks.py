"""How labelled cells appear under a stain or a contrast method, with a contrast of about 1."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from skimage.segmentation import find_boundaries

from keras_w3.supervision.depth import distance_map
from tools.shipped.drawing.chance import clouds, log_uniform, sometimes, specks

# From a generator, labels and the cells' width to light.
Look = Callable[[np.random.Generator, np.ndarray, float], np.ndarray]


def filled(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    """A stain of the whole cell, which is dimmer along its outline."""
    dome = 1 - rng.uniform(0, 0.6) * (1 - distance_map(labels)) ** 2
    seams = 1 - rng.uniform(0.25, 0.8) * np.minimum(_walls(rng, labels, width), 1)
    return _contents(rng, labels, width) * dome * seams


def bordered(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    """A stain of membranes or walls, uneven enough to have gaps."""
    inside = sometimes(rng, 0.8, 0, 0.6) * _contents(rng, labels, width)
    dots = specks(rng, len(labels), int(sometimes(rng, 0.4, 0, 2) * labels.max()), 1 + width / 40)
    return _walls(rng, labels, width) + inside + rng.uniform(0.2, 0.9) * dots * (labels > 0)


def coated(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    """A surface marker, of which each cell has its own amount, in patches, among stray stain."""
    side = len(labels)
    rim = np.exp(-np.square(distance_map(labels) / rng.uniform(0.25, 0.6)))
    own = rng.uniform(0.2, 0.7) * rng.normal(size=labels.max() + 1)[labels]
    patches = rng.uniform(0.2, 0.6) * clouds(rng, side, width * rng.uniform(0.06, 0.25))
    light = (rim + rng.uniform(0.03, 0.4)) * np.exp(own + patches) * (labels > 0)
    stray = np.exp(0.7 * clouds(rng, side, width * log_uniform(rng, 0.04, 0.4)))
    return _to_unit_contrast(light + sometimes(rng, 0.7, 0, 0.07) * stray, labels)


def thinning(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    """A stain of the cytoplasm, which fades towards the edge, with organelles."""
    side, distance = len(labels), distance_map(labels)
    organelles = np.exp(rng.uniform(0, 0.35) * clouds(rng, side, max(width / 40, 0.7)))
    thickness = rng.uniform(0.1, 0.5) + distance ** rng.uniform(0.5, 1.5)
    return _to_unit_contrast(_contents(rng, labels, width, 0.75) * thickness * organelles, labels)


def haloed(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    """Phase contrast or a defocused bright field: a body within a halo of the other sign."""
    body = distance_map(labels) ** rng.uniform(0.15, 0.6) * _contents(rng, labels, width) ** 0.5
    surroundings = ndimage.gaussian_filter(body, max(width * rng.uniform(0.06, 0.35), 1.5))
    light = _to_unit_contrast(body - rng.uniform(0.7, 1.15) * surroundings, labels)
    return light + _granules(rng, labels, width)


def embossed(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    """Differential interference contrast: lit from one side."""
    body = distance_map(labels) ** rng.uniform(0.3, 0.7) * _contents(rng, labels, width) ** 0.25
    down, across = np.gradient(ndimage.gaussian_filter(body, 0.8))
    angle = rng.uniform(0, 2 * np.pi)
    relief = _to_unit_contrast(np.cos(angle) * across + np.sin(angle) * down, labels)
    return relief - rng.uniform(0, 0.4) * _walls(rng, labels, width) + _granules(rng, labels, width)


def photograph(rng: np.random.Generator, light: np.ndarray, width: float) -> np.ndarray:
    """Add dust, blur, haze, uneven lighting, noise and saturation."""
    side = len(light)
    dust = specks(rng, side, int(sometimes(rng, 0.4, 1, 25)), rng.uniform(0.6, 1.2))
    image = ndimage.gaussian_filter(light + dust, rng.uniform(0.5, max(width / 16, 0.9)))
    image += sometimes(rng, 0.5, 0, 0.8) * ndimage.gaussian_filter(image, min(width / 2, 12))
    image *= np.exp(sometimes(rng, 0.7, 0, 0.35) * clouds(rng, side, side / 5))
    contrast = float(np.abs(image).max() + np.quantile(np.abs(image), 0.99)) / 3 or 1
    shot_noise = np.sqrt(1 + sometimes(rng, 0.6, 0, 4) * np.abs(image) / contrast)
    noise = log_uniform(rng, 0.01, 0.16) * shot_noise * clouds(rng, side, sometimes(rng, 0.4, 0, 1))
    lighting = sometimes(rng, 0.6, 0, 0.35) * clouds(rng, side, side / 4)
    image = image / contrast + noise + lighting
    return np.minimum(image, image.max() * (1 - sometimes(rng, 0.2, 0, 0.55))).astype(np.float32)


def _granules(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    """What transmitted light shows inside cells: dark and bright grains, and at times vacuoles."""
    grain = max(width * log_uniform(rng, 0.015, 0.07), 0.7)
    noise = clouds(rng, len(labels), grain)
    grains = np.sign(noise) * np.abs(noise) ** rng.uniform(1, 2)
    grains -= ndimage.gaussian_filter(grains, 2 * grain)
    return sometimes(rng, 0.7, 0.05, 0.35) * grains * np.sqrt(distance_map(labels))


def _contents(
    rng: np.random.Generator, labels: np.ndarray, width: float, nucleus_chance: float = 0.3
) -> np.ndarray:
    """Each cell's own brightness, with texture and at times a nucleus. 0 outside cells."""
    side, count = len(labels), labels.max() + 1
    own = rng.uniform(0.03, 0.35) * rng.normal(size=count)[labels]
    grain = max(width * log_uniform(rng, 0.02, 0.15), 0.6)
    texture = rng.uniform(0.02, 0.25) * clouds(rng, side, grain)
    core = distance_map(labels) + 0.08 * clouds(rng, side, width / 3) > rng.uniform(0.4, 0.7)
    nucleus = sometimes(rng, nucleus_chance, -1, 0.6) * ndimage.gaussian_filter(1.0 * core, 1)
    return np.exp(own + texture + nucleus) * (labels > 0)


def _walls(rng: np.random.Generator, labels: np.ndarray, width: float) -> np.ndarray:
    distance = ndimage.distance_transform_edt(~find_boundaries(labels))
    thickness = max(width * log_uniform(rng, 0.015, 0.11), 0.4)
    strength = np.exp(
        rng.uniform(0.1, 0.5) * clouds(rng, len(labels), width * rng.uniform(0.1, 0.6))
    )
    return np.exp(-np.square(distance / thickness)) * strength


def _to_unit_contrast(light: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return light / np.quantile(np.abs(light[labels > 0]), 0.95)
