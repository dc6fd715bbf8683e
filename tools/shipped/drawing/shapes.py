"""Square label images. Positions are complex numbers, column + i row."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import label

from tools.shipped.drawing.chance import clouds, log_uniform, sometimes

TRIES_PER_CELL = 4
# Smaller pieces are slivers, which nobody would outline.
MIN_AREA = 10


def draw_sheet(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """A tissue: from a honeycomb to long, wavy cells of mixed sizes, at times with gaps."""
    steps = np.arange(-2 * side // diameter - 2, 2 * side // diameter + 3)
    lattice = (steps + (steps * np.exp(1j * np.pi / 3))[:, None]).ravel()
    dropped, disorder = sometimes(rng, 0.6, 0, 0.5), rng.uniform(0.08, 0.3)
    lattice = lattice[rng.random(len(lattice)) >= dropped]
    lattice += disorder * (rng.normal(size=len(lattice)) + 1j * rng.normal(size=len(lattice)))
    centres = lattice * diameter * np.sqrt(1 - dropped)

    points = _positions(side) - side * (0.5 + 0.5j)
    for grain, shift in ((2.5, rng.uniform(0, 0.7)), (0.17, sometimes(rng, 0.5, 0, 0.13))):
        across, down = (clouds(rng, side, grain * diameter) for _ in range(2))
        points += shift * diameter * (across + 1j * down)
    points *= np.exp(1j * rng.uniform(0, np.pi))
    stretch = 1 + sometimes(rng, 0.45, 0, 1)
    points = points.real / stretch + 1j * points.imag * stretch

    def as_pairs(points: np.ndarray) -> np.ndarray:
        return np.stack([points.real, points.imag], axis=-1)

    nearest = KDTree(as_pairs(centres)).query(as_pairs(points))[1]
    if rng.random() < 0.35:
        is_outside = clouds(rng, side, 2.5 * diameter) > rng.uniform(-0.3, 1)
        votes = np.bincount(nearest.ravel(), is_outside.ravel() - 0.5)
        nearest[votes[nearest] > 0] = -1
    return _whole_pieces(nearest + 1)


@dataclass(frozen=True)
class _Body:
    """An ellipse with a straight middle of twice `shaft`, bent, and with `lobes` on its outline."""

    centre: complex
    heading: complex
    radius: float
    stretch: float
    shaft: float
    bend: float
    lobes: np.ndarray

    @property
    def length(self) -> float:
        """From the centre to a tip."""
        return self.shaft + self.radius * self.stretch

    def reach(self, points: np.ndarray) -> np.ndarray:
        """0 in the middle, and 1 on the outline."""
        own = (points - self.centre) / self.heading
        along = np.sign(own.real) * np.maximum(np.abs(own.real) - self.shaft, 0) / self.stretch
        offset = along + 1j * (own.imag - self.bend * own.real**2 / self.length)
        direction = offset / (np.abs(offset) + 1e-6)
        waves = (direction**2 * np.polyval(self.lobes, direction)).real
        return np.abs(offset) / (self.radius * np.exp(waves))


def draw_round_cells(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """From a few cells to a packed field, round or lobed."""
    oval, lobed = sometimes(rng, 0.7, 0.1, 1), log_uniform(rng, 0.005, 0.07)
    return _whole_pieces(_scatter(rng, side, diameter, oval, lobed))


def draw_squeezed_cells(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """Cells that have crept into a tissue: many, and pressed out of round."""
    oval, lobed = rng.uniform(0.4, 1.6), rng.uniform(0.03, 0.1)
    return _whole_pieces(_scatter(rng, side, diameter, oval, lobed, least_cover=0.15))


def draw_spread_cells(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """Cells that cling to a dish: spindles and stars with ruffled edges."""
    labels = _scatter(rng, side, diameter, rng.uniform(0.3, 3), rng.uniform(0.05, 0.16))
    grain = diameter * rng.uniform(0.12, 0.4)
    shifts = rng.uniform(0.1, 0.45) * grain * np.stack([clouds(rng, side, grain) for _ in range(2)])
    points = np.indices(labels.shape) + shifts
    return _whole_pieces(ndimage.map_coordinates(labels, points, order=0, mode="nearest"))


def _scatter(
    rng: np.random.Generator,
    side: int,
    diameter: float,
    oval: float,
    lobed: float,
    least_cover: float = 0.02,
) -> np.ndarray:
    variety = rng.uniform(0.05, 0.3)
    count = int(log_uniform(rng, least_cover, 1.3) * (side / diameter) ** 2) + 1
    colony, clumping = _Colony(side, overlap=rng.uniform(0.05, 0.35)), rng.uniform(0.3, 0.98)
    for _ in range(TRIES_PER_CELL * count):
        stretch = 1 + oval * rng.random()
        radius = diameter / 2 * np.exp(variety * np.clip(rng.normal(), -2, 2)) / np.sqrt(stretch)
        centre = complex(*rng.uniform(0, side, 2))
        if colony.bodies and rng.random() < clumping:
            other = colony.bodies[rng.integers(len(colony.bodies))]
            centre = other.centre + (other.radius + radius) * rng.uniform(0.8, 1.2) * _turn(rng)
        lobes = lobed * (rng.normal(size=4) + 1j * rng.normal(size=4)) * [0.4, 0.6, 1, 1]
        colony.offer(_Body(centre, _turn(rng), radius, stretch, 0, 0, lobes))
        if len(colony.bodies) == count:
            break
    return colony.labels


def draw_rods(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """Bacteria or fission yeast: alone, side by side and end to end."""
    slenderness, curved = rng.uniform(2, 6), sometimes(rng, 0.5, 0, 0.2)
    width = max(diameter / np.sqrt(slenderness), 5)
    count = int(log_uniform(rng, 0.05, 0.9) * side**2 / (width**2 * slenderness)) + 1
    colony, clumping = _Colony(side, overlap=0.15), rng.uniform(0.5, 0.99)
    for _ in range(TRIES_PER_CELL * count):
        radius = width / 2 * rng.uniform(0.92, 1.08)
        length = radius * slenderness * rng.uniform(0.65, 1.35)
        centre, heading = complex(*rng.uniform(0, side, 2)), _turn(rng)
        if colony.bodies and rng.random() < clumping:
            other = colony.bodies[rng.integers(len(colony.bodies))]
            heading, way = other.heading * np.exp(0.12j * rng.normal()), rng.choice([-1, 1])
            if rng.random() < 0.35:
                step = 0.96 * (other.length * other.heading + length * heading)
            else:
                step = other.heading * (length * rng.uniform(-1, 1) + 1j * (other.radius + radius))
            centre = other.centre + way * step
        bend = curved * rng.uniform(-1, 1)
        colony.offer(_Body(centre, heading, radius, 1, length - radius, bend, np.zeros(1)))
        if len(colony.bodies) == count:
            break
    return _whole_pieces(colony.labels)


class _Colony:
    """Takes a body unless more than the share `overlap` of it is taken. Contacts are flattened."""

    def __init__(self, side: int, overlap: float) -> None:
        self.bodies: list[_Body] = []
        self.labels = np.zeros((side, side), np.int32)
        self._points, self._reach, self._overlap = _positions(side), np.ones((side, side)), overlap

    def offer(self, body: _Body) -> None:
        margin = body.length * np.exp(np.abs(body.lobes).sum()) + 0.5 * body.radius
        window = tuple(
            slice(max(int(middle - margin), 0), max(int(middle + margin) + 2, 0))
            for middle in (body.centre.imag, body.centre.real)
        )
        reach, labels = body.reach(self._points[window]), self.labels[window]
        inside = reach < 1
        if inside.any() and np.mean(labels[inside] > 0) <= self._overlap:
            self.bodies.append(body)
            labels[reach < self._reach[window]] = len(self.bodies)
            self._reach[window] = np.minimum(self._reach[window], reach)


def _positions(side: int) -> np.ndarray:
    return np.arange(side) + 1j * np.arange(side)[:, None]


def _turn(rng: np.random.Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def _whole_pieces(labels: np.ndarray) -> np.ndarray:
    pieces = label(labels, connectivity=1)
    return np.where(np.bincount(pieces.ravel())[pieces] >= MIN_AREA, pieces, 0).astype(np.int32)
