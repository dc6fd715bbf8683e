"""Label images of cultured cells. Positions are complex numbers, column + i row."""

from typing import NamedTuple

import numpy as np
from skimage.measure import label

from tools.shipped.drawing.chance import log_uniform, sometimes
from tools.shipped.drawing.shapes import MIN_AREA
from tools.shipped.drawing.textures import blur, noise

TRIES_PER_CELL = 4
ANGLES = np.linspace(-np.pi, np.pi, 180)
# Gaps between cells are filled no further than this multiple of a cell's radius.
MAX_SPREAD = 1.5


class CellType(NamedTuple):
    """Upper limits for a field's cells, and how often the type is drawn."""

    share: float
    elongation: float
    lobes: float
    spikes: float
    protrusions: float
    confluent_chance: float


CELL_TYPES = {
    "epithelial": CellType(0.28, 1.3, 0.12, 0.35, 0.1, 0.75),
    "fibroblast": CellType(0.18, 4.0, 0.14, 0.9, 0.8, 0.3),
    "stellate": CellType(0.22, 1.2, 0.2, 1.3, 2.0, 0.1),
    "amoeboid": CellType(0.12, 1.8, 0.22, 0.3, 0.3, 0.2),
    "rounded": CellType(0.2, 0.5, 0.05, 0.15, 0.1, 0.15),
}


def draw_culture(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """Return int32 [side, side]: from a few cells to a confluent layer, mostly of one type."""
    types = list(CELL_TYPES.values())
    usual = types[rng.choice(len(types), p=[cell_type.share for cell_type in types])]
    is_confluent = rng.random() < usual.confluent_chance
    cover = rng.uniform(0.4, 1.5) if is_confluent else log_uniform(rng, 0.08, 1.1)
    count = int(cover * (side / diameter + 0.5) ** 2) + 2
    dish = _Dish(rng, side, diameter, overlap=rng.uniform(0.25 if is_confluent else 0.08, 0.42))
    variety, clumping = rng.uniform(0.08, 0.3), rng.uniform(0.2, 1)
    rounded_share, disorder = sometimes(rng, 0.7, 0, 0.2), log_uniform(rng, 0.25, 4)
    flow = rng.uniform(0, np.pi) + 0.6 * noise(rng, (side, side), 3 * diameter)
    for _ in range(TRIES_PER_CELL * count):
        cell_type, radius = usual, 0.55 * diameter * np.exp(variety * rng.uniform(-1.7, 1.7))
        if rng.random() < rounded_share:
            cell_type, radius = CELL_TYPES["rounded"], 0.7 * radius
        centre = complex(*rng.uniform(0, side, 2))
        if dish.centres and rng.random() < clumping:
            step = diameter * rng.uniform(0.7, 1.15) * np.exp(2j * np.pi * rng.random())
            centre = dish.centres[rng.integers(len(dish.centres))] + step
        pixel = min(max(int(centre.imag), 0), side - 1), min(max(int(centre.real), 0), side - 1)
        if dish.reach[pixel] > 0.95:
            heading = np.exp(1j * (flow[pixel] + disorder * rng.normal()))
            dish.offer(rng, cell_type, centre, heading, float(radius))
        if len(dish.centres) == count:
            break

    is_cell = dish.reach < 1
    if is_confluent:
        is_cell |= blur(is_cell.astype(np.float32), 0.25 * diameter) > rng.uniform(0.3, 0.55)
    labels = dish.nearest * is_cell
    for number, start, heading in dish.protrusions:
        _protrude(rng, labels, number, start, heading, diameter)
    return _largest_pieces(labels)


class _Dish:
    """Takes a cell unless more than the share `overlap` of it is taken. Cells share contacts."""

    def __init__(
        self, rng: np.random.Generator, side: int, diameter: float, overlap: float
    ) -> None:
        self.centres: list[complex] = []
        self.protrusions: list[tuple[int, complex, complex]] = []
        self.nearest = np.zeros((side, side), np.int32)
        # This is 0 in the middle of the nearest cell, and 1 on its outline.
        self.reach = np.full((side, side), MAX_SPREAD, np.float32)
        self._overlap, self._lying_over = overlap, sometimes(rng, 0.5, 0, 0.6)
        self._positions = (np.arange(side) + 1j * np.arange(side)[:, None]).astype(np.complex64)
        for grain, shift in ((0.35, rng.uniform(0.03, 0.1)), (0.06, rng.uniform(0, 0.022))):
            across, down = (noise(rng, (side, side), max(grain * diameter, 1.3)) for _ in range(2))
            self._positions += shift * diameter * (across + 1j * down)

    def offer(
        self,
        rng: np.random.Generator,
        cell_type: CellType,
        centre: complex,
        heading: complex,
        radius: float,
    ) -> None:
        stretch = (1 + cell_type.elongation * rng.random()) ** 0.5
        outline, corners = _outline(rng, cell_type)
        rim = radius * outline * (np.cos(ANGLES) * stretch + 1j * np.sin(ANGLES) / stretch)
        rim *= heading
        window = tuple(
            slice(
                max(int(middle + ends.min() - radius), 0), max(int(middle + ends.max() + radius), 0)
            )
            for middle, ends in ((centre.imag, rim.imag), (centre.real, rim.real))
        )
        if radius > 12:
            # Large cells would show the steps between ANGLES.
            fine_angles = np.linspace(-np.pi, np.pi, int(30 * radius))
            outline = np.interp(fine_angles, ANGLES, outline).astype(np.float32)
        own = (self._positions[window] - complex(centre)) * complex(1 / (heading * radius))
        along, across = own.real / stretch, own.imag * stretch
        turns = np.arctan2(across, along) / (2 * np.pi) + 0.5
        reach = np.sqrt(along**2 + across**2) / outline[(turns * (len(outline) - 1)).astype(int)]
        inside, before = reach < 1, self.reach[window]
        area = np.count_nonzero(inside)
        if area < MIN_AREA or np.count_nonzero(before[inside] < 1) > self._overlap * area:
            return
        self.centres.append(centre)
        # A head start bulges the contact, as when one cell lies over another.
        self.nearest[window][reach - self._lying_over * inside < before] = len(self.centres)
        np.minimum(before, reach, out=before)
        for tip in rim[corners[: rng.poisson(cell_type.protrusions * rng.random())]]:
            self.protrusions.append((len(self.centres), centre + 0.7 * tip, tip / abs(tip)))


def _outline(rng: np.random.Generator, cell_type: CellType) -> tuple[np.ndarray, np.ndarray]:
    """Return the radius at each of ANGLES, for the area of a unit disc, and the corners' indices.

    A cell pulls on the dish at its corners, and its edge sags between them.
    """
    orders = np.arange(2, 6)[:, None]
    waves = np.cos(orders * ANGLES + rng.uniform(0, 2 * np.pi, (4, 1)))
    radii = np.exp(cell_type.lobes * (rng.random(4) * [1, 1, 0.6, 0.4]) @ waves)
    count = rng.integers(2, 4 if cell_type.elongation > 2 else 7)
    corners = (np.arange(count) + rng.normal(0, 0.17, count)) / count % 1
    gaps = np.abs((ANGLES / (2 * np.pi) + 1 - corners[:, None]) % 1 - 0.5) * 2 * np.pi
    heights = cell_type.spikes * rng.uniform(0.2, 1.2, (count, 1))
    radii += (heights * np.exp(-gaps / rng.uniform(0.12, 0.35, (count, 1)))).max(axis=0)
    radii /= np.sqrt(np.mean(radii**2))
    return radii.astype(np.float32), gaps.argmin(axis=1)


def _protrude(
    rng: np.random.Generator,
    labels: np.ndarray,
    number: int,
    start: complex,
    heading: complex,
    diameter: float,
) -> None:
    """Paint a winding, tapering protrusion on the background."""
    base, tip = max(diameter * rng.uniform(0.05, 0.11), 1.6), max(diameter / 45, 1.2)
    steps = int(diameter * log_uniform(rng, 0.4, 2) / tip) + 1
    bends = rng.normal(0, 0.45 * np.sqrt(tip / diameter), steps)
    path = start + heading * tip * np.cumsum(np.exp(1j * np.cumsum(bends)))
    radii = tip + (base - tip) * np.linspace(1, 0, steps) ** 2
    offsets = np.arange(-int(base) - 1, int(base) + 2)
    pixels = np.round(path)[:, None] + (offsets + 1j * offsets[:, None]).ravel()
    pixels = pixels[np.abs(pixels - path[:, None]) <= radii[:, None]]
    indices = np.stack([pixels.imag, pixels.real]).astype(int)
    rows, columns = indices[:, ((indices >= 0) & (indices < len(labels))).all(axis=0)]
    labels[rows, columns] = np.where(labels[rows, columns] > 0, labels[rows, columns], number)


def _largest_pieces(labels: np.ndarray) -> np.ndarray:
    """Keep one piece of each cell, and number the cells from 1."""
    pieces = label(labels, connectivity=1)
    areas = np.bincount(pieces.ravel())
    owners, largest = np.zeros(len(areas), int), np.zeros(labels.max() + 1, int)
    owners[pieces] = labels
    np.maximum.at(largest, owners, areas)
    is_kept = (owners > 0) & (areas == largest[owners]) & (areas >= MIN_AREA)
    return (np.cumsum(is_kept) * is_kept).astype(np.int32)[pieces]
