"""Where fluorescent stains lie within cells, before the optics and in any unit."""

from collections.abc import Callable

import numpy as np

from tools.shipped.drawing.anatomy import Anatomy
from tools.shipped.drawing.chance import log_uniform, sometimes
from tools.shipped.drawing.textures import fibres, noise, puncta, threads

Stain = Callable[[np.random.Generator, Anatomy], np.ndarray]


def any_whole_cell_stain(rng: np.random.Generator) -> Stain:
    shares: dict[Stain, float] = {
        _cytosol: 0.35,
        _cortex: 0.32,
        _cytoskeleton: 0.15,
        _organelles_in_cytosol: 0.18,
    }
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def _cytosol(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    """A soluble marker, whose brightness follows the cell's thickness."""
    dome = cells.relative_distance ** rng.uniform(0.3, 1) * rng.uniform(0.1, 1)
    mound = cells.perinuclear(log_uniform(rng, 0.3, 1.5)) * log_uniform(rng, 0.15, 2.5)
    mound *= cells.variation(rng, 0.35)
    light = (rng.uniform(0.2, 0.5) + dome + mound) * _granularity(rng, cells)
    if rng.random() < 0.25:
        vacuoles = puncta(rng, rng.uniform(0.01, 0.1) * cells.inside, fine_scale(rng, cells) * 1.5)
        light *= 1 - 0.6 * np.minimum(1.5 * vacuoles, 1) * (1 - cells.nuclei)
    level = log_uniform(rng, 0.12, 0.7) if rng.random() < 0.65 else log_uniform(rng, 0.9, 2.2)
    return light * _nuclear_contrast(rng, cells, level) * _seams(rng, cells)


def _cortex(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    """Actin or a membrane dye: an uneven bright rim with ruffles, around a dimmer inside."""
    width = max(cells.diameter * log_uniform(rng, 0.02, 0.09), 1) ** 0.85
    patches = noise(rng, cells.shape, cells.diameter * rng.uniform(0.07, 0.25))
    patches = np.exp(rng.uniform(0.3, 0.8) * np.minimum(patches, 2))
    rim = np.exp(-cells.edge_distance / (width * np.sqrt(patches))) * log_uniform(rng, 0.5, 4)
    rim += sometimes(rng, 0.6, 0.2, 1.5) * cells.near_contacts(0.7 * width)
    light = _granularity(rng, cells) * (1 + sometimes(rng, 0.5, 0, 1) * cells.perinuclear(0.5))
    light *= _nuclear_contrast(rng, cells, rng.uniform(0.45, 1.1))
    if rng.random() < 0.3:
        light += rng.uniform(0.2, 0.9) * _stress_fibres(rng, cells)
    if rng.random() < 0.5:
        light += rng.uniform(0.5, 2) * puncta(rng, 0.03 * patches, fine_scale(rng, cells))
    return light + rim * patches * light**0.3


def _cytoskeleton(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    """Stress fibres along the cell, or microtubules that radiate from beside the nucleus."""
    if rng.random() < 0.5:
        strands = _stress_fibres(rng, cells)
        strands *= 1 + sometimes(rng, 0.7, 0.3, 2) * np.exp(-cells.edge_distance / 2)
    else:
        around = np.arctan2(cells.across, cells.along) * (0.4 * cells.diameter)
        around += 0.07 * cells.diameter * noise(rng, cells.shape, cells.diameter / 10)
        outwards = np.hypot(cells.along, cells.across) + 300 * cells.variation(rng, 1)
        strands = 1 + (fibres(rng, outwards, around) - 1) * (1 - 0.8 * cells.nuclei)
        strands = (strands + 0.5) * (0.35 + log_uniform(rng, 0.4, 2) * cells.perinuclear(0.6))
    light = (strands + rng.uniform(0.1, 0.7)) * _granularity(rng, cells) ** 0.6
    return light * _nuclear_contrast(rng, cells, rng.uniform(0.25, 1)) * _seams(rng, cells)


def organelles(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    """Mitochondria or vesicles, which crowd beside the nucleus."""
    crowding = 0.15 + cells.perinuclear(log_uniform(rng, 0.4, 2))
    crowding *= np.exp(0.4 * noise(rng, cells.shape, cells.diameter / 6)) * (1 - 0.9 * cells.nuclei)
    scale = fine_scale(rng, cells)
    if rng.random() < 0.5:
        return crowding * (0.08 + threads(rng, cells.shape, scale * rng.uniform(1.3, 2.2)))
    return 0.08 * crowding + puncta(rng, log_uniform(rng, 0.06, 0.6) * crowding, scale)


def _organelles_in_cytosol(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    cytosol = scale_to_unit(_cytosol(rng, cells), cells)
    return cytosol + log_uniform(rng, 0.3, 1.6) * scale_to_unit(organelles(rng, cells), cells)


def dna(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    chromatin = _granularity(rng, cells) ** 0.7 * (1 + rng.uniform(-0.7, 0.5) * cells.nucleoli)
    dome = 1 - rng.uniform(0, 0.4) * np.minimum(cells.nuclear_reach, 1) ** 2
    return cells.nuclei * chromatin * dome + sometimes(rng, 0.5, 0, 0.07)


def _stress_fibres(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    shift = 300 * cells.variation(rng, 1)
    bend = np.log(cells.variation(rng, 0.25)) * cells.along / cells.diameter
    strands = fibres(rng, cells.along + 7 * shift, cells.across + shift + bend * cells.along)
    bundles = np.clip(0.6 + 0.4 * noise(rng, cells.shape, cells.diameter / 6), 0, 1)
    # A microscope barely resolves the fibres of small cells.
    return 1 + (strands - 1) * bundles * min(cells.diameter / 60, 1)


def fine_scale(rng: np.random.Generator, cells: Anatomy) -> float:
    """The radius of an organelle, which stays a few pixels however large the cell."""
    return min(max(cells.diameter**0.5 * log_uniform(rng, 0.09, 0.22), 0.7), 2.5)


def _granularity(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    least = min(0.04 + cells.diameter / 1500, 0.15)
    fine = log_uniform(rng, least, 0.3) * noise(rng, cells.shape, fine_scale(rng, cells))
    coarse = rng.uniform(0.04, 0.22) * noise(
        rng, cells.shape, cells.diameter * rng.uniform(0.05, 0.2)
    )
    return np.exp(fine * cells.variation(rng, 0.25) + coarse)


def _nuclear_contrast(rng: np.random.Generator, cells: Anatomy, level: float) -> np.ndarray:
    """A factor that is about `level` in nuclei. A dividing cell has no nuclear envelope."""
    own = level * cells.variation(rng, rng.uniform(0.05, 0.35))
    own *= np.exp(rng.choice([-1, 1]) * sometimes(rng, 0.7, 0.3, 1) * cells.nucleoli)
    return 1 + (own - 1) * cells.nuclei * (1 - 0.7 * cells.mitotic)


def _seams(rng: np.random.Generator, cells: Anatomy) -> np.ndarray:
    """A factor that makes contacts dark or bright in stretches, or leaves them as they are."""
    strength = sometimes(rng, 0.75, -1, 0.35)
    if not strength:
        return cells.inside
    stretches = np.maximum(1 + 0.6 * noise(rng, cells.shape, cells.diameter / 4), 0)
    width = max(cells.diameter * rng.uniform(0.008, 0.035), 0.7)
    return np.exp(strength * stretches * cells.near_contacts(width))


def scale_to_unit(light: np.ndarray, cells: Anatomy) -> np.ndarray:
    """Scale the cells' bright parts to 1. The peak matters if a stain covers little of them."""
    values = light[cells.labels > 0]
    return light / max(float(np.quantile(values[::3], 0.9)), float(values.max()) / 8, 1e-3)
