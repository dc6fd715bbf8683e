"""Crowded cells, placed and painted all at once. Positions are complex, column + i row."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import label

from tools.shipped.drawing.chance import clouds
from tools.shipped.drawing.shapes import MIN_AREA


class Cells(NamedTuple):
    """One entry per cell. `radius` is half its width, and `length` is from its centre to a tip."""

    centre: np.ndarray
    heading: np.ndarray
    radius: np.ndarray
    length: np.ndarray

    def select(self, chosen: np.ndarray) -> "Cells":
        return Cells(*(column[chosen] for column in self))


class Painting(NamedTuple):
    """Maps of a field. `owner` indexes the cells, and means nothing where `labels` is 0.

    `reach` is 0 on a cell's axis and 1 on its free outline. `along` is -1 and 1 at its tips.
    """

    labels: np.ndarray
    owner: np.ndarray
    reach: np.ndarray
    along: np.ndarray

    def spread(self, per_cell: np.ndarray) -> np.ndarray:
        """Return each cell's value on its pixels, and 0 elsewhere."""
        return per_cell.astype(np.float32)[self.owner] * (self.labels > 0)


def random_points(rng: np.random.Generator, side: int, count: int) -> np.ndarray:
    return rng.uniform(0, side, count) + 1j * rng.uniform(0, side, count)


def random_headings(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.exp(2j * np.pi * rng.random(count))


def value_at(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    rows, columns = np.clip([points.imag, points.real], 0, len(field) - 1).astype(int)
    return field[rows, columns]


def as_pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def ovals(
    centre: np.ndarray, heading: np.ndarray, diameter: np.ndarray, stretch: np.ndarray
) -> Cells:
    return Cells(centre, heading, diameter / 2 / np.sqrt(stretch), diameter / 2 * np.sqrt(stretch))


def push_apart(cells: Cells, steps: int, spacing: float = 1) -> Cells:
    """Shift and turn cells until they are about `spacing` times their width apart.

    They start short and grow, since rods that cross cannot be parted.
    """
    centre, heading, count = cells.centre.copy(), cells.heading.copy(), len(cells.centre)
    radius = cells.radius * spacing
    for step in range(steps):
        if step % 6 == 0:
            first, second = _neighbours(cells._replace(centre=centre, heading=heading), spacing)
        shaft = (cells.length - cells.radius) * min(0.35 + 1.1 * step / steps, 1)
        gap, levers = _closest_approach(centre, heading, shaft, first, second)
        distance = np.abs(gap) + 1e-6
        push = 0.4 * np.maximum(radius[first] + radius[second] - distance, 0) * gap / distance
        pushed, push = np.concatenate([first, second]), np.concatenate([-push, push])
        torque = levers * (push * heading[pushed].conj()).imag
        centre += np.bincount(pushed, push.real, count) + 1j * np.bincount(pushed, push.imag, count)
        heading *= np.exp(1.5j * np.bincount(pushed, torque, count) / (shaft + radius) ** 2)
    return cells._replace(centre=centre, heading=heading)


def without_overlaps(cells: Cells, least_spacing: float) -> np.ndarray:
    """Return a mask that drops the shorter cell of each pair that overlaps too much."""
    first, second = _neighbours(cells, 1)
    shaft = cells.length - cells.radius
    gap, _ = _closest_approach(cells.centre, cells.heading, shaft, first, second)
    clashes = np.abs(gap) < least_spacing * (cells.radius[first] + cells.radius[second])
    kept = np.ones(len(shaft), bool)
    kept[np.where(shaft[first] < shaft[second], first, second)[clashes]] = False
    return kept


def _neighbours(cells: Cells, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    extent = cells.length + (spacing - 0.7) * cells.radius
    pairs = KDTree(as_pairs(cells.centre)).query_pairs(2 * extent.max(), output_type="ndarray")
    first, second = pairs.T
    near = np.abs(cells.centre[first] - cells.centre[second]) < extent[first] + extent[second]
    return first[near], second[near]


def _closest_approach(
    centre: np.ndarray,
    heading: np.ndarray,
    shaft: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shortest step between each pair's axes, and where along the axes it lies."""
    offset, one, other = centre[second] - centre[first], heading[first], heading[second]
    cosine = (one * other.conj()).real
    on_one, on_other = (offset * one.conj()).real, (offset * other.conj()).real
    # The small terms make parallel rods meet in the middle of their contact.
    start = (on_one - cosine * on_other + 0.005 * on_one) / (1.01 - cosine**2)
    start = np.clip(start, -shaft[first], shaft[first])
    end = np.clip(start * cosine - on_other, -shaft[second], shaft[second])
    start = np.clip(end * cosine + on_one, -shaft[first], shaft[first])
    return offset + end * other - start * one, np.concatenate([start, end])


def paint(
    cells: Cells, side: int, bluntness: float = 0, constriction: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the maps `owner`, `reach` and `along`. Contacts are flattened.

    A `bluntness` of 0 gives ellipses, and 1 gives rods with round caps.
    """
    shaft = bluntness * (cells.length - cells.radius)
    cap = cells.length - shaft
    bounds = []
    for middle, slope in zip(as_pairs(cells.centre).T, as_pairs(cells.heading).T, strict=True):
        half = shaft * np.abs(slope) + np.hypot(
            cap * slope, cells.radius * np.sqrt(1.01 - slope**2)
        )
        bounds.append(np.clip([middle - half, middle + half + 1], 0, side).astype(np.int32))
    (left, right), (top, bottom) = bounds
    sizes = (right - left) * (bottom - top)

    def repeated(per_cell: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        return np.repeat(per_cell.astype(dtype), sizes)

    within = np.arange(sizes.sum(), dtype=np.int32) - repeated(np.cumsum(sizes) - sizes, np.int32)
    row, column = np.divmod(within, repeated(right - left, np.int32))
    own = repeated(left + 1j * top - cells.centre, np.complex64)
    own.real += column
    own.imag += row
    own *= repeated(cells.heading.conj(), np.complex64)
    radius = repeated(cells.radius)
    if constriction is not None:
        radius *= 1 - repeated(constriction) / (1 + (2 * own.real / radius) ** 2)
    beyond_shaft = np.maximum(np.abs(own.real) - repeated(shaft), 0) / repeated(cap)
    candidates = np.sqrt(beyond_shaft**2 + (own.imag / radius) ** 2)
    pixel = row * side + column + repeated(top * side + left, np.int32)

    reach = np.ones(side**2, np.float32)
    np.minimum.at(reach, pixel, candidates)
    won = np.flatnonzero(candidates == reach[pixel])
    owner, along = np.zeros(side**2, np.int32), np.zeros(side**2, np.float32)
    winner = repeated(np.arange(len(sizes)), np.int32)[won]
    owner[pixel[won]], along[pixel[won]] = winner, own.real[won] / cells.length[winner]
    return owner.reshape(side, side), reach.reshape(side, side), along.reshape(side, side)


def distort(
    rng: np.random.Generator,
    maps: tuple[np.ndarray, np.ndarray, np.ndarray],
    grain: float,
    strain: float,
) -> Painting:
    """Warp painted maps over `grain` pixels, so that no outline is perfect, and label them."""
    side = len(maps[0])
    owner, reach, along = maps
    if strain:
        shifts = strain * grain * np.stack([clouds(rng, side, grain) for _ in range(2)])
        rows, columns = np.clip(np.indices((side, side)) + shifts + 0.5, 0, side - 1).astype(int)
        owner, reach, along = (plane.ravel()[rows * side + columns] for plane in maps)
    pieces = label((owner + 1) * (reach < 1), connectivity=1)
    is_cell = np.bincount(pieces.ravel()) >= MIN_AREA
    is_cell[0] = False
    return Painting((np.cumsum(is_cell) * is_cell).astype(np.int32)[pieces], owner, reach, along)


def outline_distance(labels: np.ndarray) -> np.ndarray:
    """Return the distance in pixels to the nearest outline, from either side."""
    outline = np.zeros(labels.shape, bool)
    for grid, marks in ((labels, outline), (labels.T, outline.T)):
        step = grid[1:] != grid[:-1]
        marks[1:] |= step
        marks[:-1] |= step
    return ndimage.distance_transform_edt(~outline).astype(np.float32) + 0.5


def soft_step(field: np.ndarray) -> np.ndarray:
    """Rise from 0 to 1 as `field` goes from about -1 to 1."""
    return 0.5 + 0.5 * np.tanh(field)
