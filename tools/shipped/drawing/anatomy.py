"""Where the parts of labelled cells lie, so that several stains can show the same cells."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import relabel_sequential

from tools.shipped.drawing.chance import sometimes
from tools.shipped.drawing.textures import blur, noise, puncta


class Anatomy:
    """Maps [H, W] of the cells in `labels`, which must hold at least one."""

    def __init__(self, rng: np.random.Generator, labels: np.ndarray, diameter: float) -> None:
        self.labels = labels = relabel_sequential(np.maximum(labels, 0).astype(np.int32))[0]
        self.diameter, self.shape, self.count = diameter, labels.shape, int(labels.max()) + 1
        self.inside = (labels > 0).astype(np.float32)
        highest, lowest = _neighbours(labels)
        is_edge = highest != lowest
        self.contacts = (is_edge & (lowest > 0)).astype(np.float32)
        self.edge_distance = np.full(self.shape, diameter / 2, np.float32)
        if is_edge.any():
            self.edge_distance[:] = ndimage.distance_transform_edt(~is_edge) + 0.5

        radius, inradius, elongation = self._measure(rng)
        self.inradius = inradius[labels]
        self.relative_distance = self.edge_distance / self.inradius * self.inside
        # Cells round up to divide, which makes them thick and so bright.
        is_round = (inradius > 0.75 * radius) & (radius < 0.48 * diameter)
        is_mitotic = is_round & (rng.random(self.count) < sometimes(rng, 0.7, 0.05, 0.35))
        self.mitotic = is_mitotic.astype(np.float32)[labels] * self.inside

        size = radius * rng.uniform(0.33, 0.68) * np.exp(0.1 * rng.normal(size=self.count))
        oval = np.clip(elongation, 1, 1.8) ** rng.uniform(0.1, 0.4) * rng.uniform(
            1, 1.15, self.count
        )
        is_double = rng.random(self.count) < sometimes(rng, 0.4, 0, 0.1)
        half_width = np.minimum(size / oval, 0.82 * inradius) * np.where(is_double, 0.75, 1)
        half_length = half_width * oval**2 * np.where(is_mitotic, 0.3, 1)
        along = np.abs(self.along) - self.per_pixel(0.95 * half_length * is_double)
        along, across = (
            along / self.per_pixel(half_length),
            self.across / self.per_pixel(half_width),
        )
        # This is 0 in the middle of a nucleus, and 1 on its envelope.
        self.nuclear_reach = np.sqrt(along**2 + across**2)
        self.nuclear_reach *= 1 + rng.uniform(0.03, 0.1) * noise(rng, self.shape, diameter / 8)
        self._unevenness = np.exp(rng.uniform(0.2, 0.6) * noise(rng, self.shape, diameter / 6))
        depth_in_pixels = (1 - self.nuclear_reach) * self.per_pixel(half_width)
        depth_in_pixels = np.minimum(depth_in_pixels, self.edge_distance - 1.5)
        softness = 1 + sometimes(rng, 0.5, 0, 0.06) * diameter
        self.nuclei = np.clip(depth_in_pixels / softness + 0.5, 0, 1) * self.inside
        spots = puncta(rng, 0.16 * (self.nuclear_reach < 0.7), max(diameter / 40, 0.8))
        self.nucleoli = np.clip(3.5 * spots - 0.7, 0, 1) * self.nuclei

    def per_pixel(self, per_cell: np.ndarray) -> np.ndarray:
        return per_cell.astype(np.float32)[self.labels]

    def variation(self, rng: np.random.Generator, spread: float) -> np.ndarray:
        """A log-normal factor for each cell, cut off so that no labelled cell is invisible."""
        return self.per_pixel(np.exp(spread * np.clip(rng.normal(size=self.count), -1.6, 2.2)))

    def perinuclear(self, width: float) -> np.ndarray:
        """1 in the nucleus, and fading over `width` nuclear radii around it."""
        return np.exp(-np.clip((self.nuclear_reach - 1) * self._unevenness / width, 0, 20))

    def near_contacts(self, width: float) -> np.ndarray:
        """About 1 where cells touch, and fading over `width` pixels."""
        return np.minimum(blur(self.contacts, width) * (0.5 + 1.1 * width), 1)

    def _measure(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Set each cell's own axes, which cross in its nucleus.

        Return the cells' equivalent radii, inscribed radii and ratios of length to width.
        """
        radius, inradius, elongation = np.ones((3, self.count), np.float32)
        self.along, self.across = np.full((2, *self.shape), self.diameter, np.float32)
        eccentricity = rng.uniform(0.05, 0.3)
        for number, box in enumerate(ndimage.find_objects(self.labels), 1):
            mask = self.labels[box] == number
            rows, columns = np.nonzero(mask)
            offsets, distance = columns + 1j * rows, self.edge_distance[box][mask]
            offsets -= offsets.mean()
            radius[number], inradius[number] = np.sqrt(len(rows) / np.pi), distance.max()
            moment, spread = offsets @ offsets, np.vdot(offsets, offsets).real + len(rows)
            elongation[number] = np.sqrt((spread + abs(moment)) / (spread - abs(moment)))
            target = eccentricity * inradius[number] * complex(*rng.normal(size=2))
            offsets -= offsets[
                np.argmax(distance - 0.8 * np.abs(offsets - target) ** 2 / radius[number])
            ]
            offsets *= np.exp(-1j * (np.angle(moment) / 2 + 0.15 * rng.normal()))
            self.along[box][mask], self.across[box][mask] = offsets.real, offsets.imag
        return radius, inradius, elongation


def _neighbours(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest and lowest label among each pixel and its four neighbours."""
    padded = np.pad(labels, 1, "edge")
    near = [labels, padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    return np.max(near, axis=0), np.min(near, axis=0)
