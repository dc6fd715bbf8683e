"""Drawn outlines, and the pixels inside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

# A window of an image, and a mask of that window's shape.
Patch = tuple[tuple[slice, slice], np.ndarray]


class Role(Enum):
    CELL = "cell"
    IGNORE = "ignore"
    REGION = "region"
    BACKGROUND = "background"
    # A square from `suggest`. It says nothing until someone gives it another role.
    PLACE = "place"


@dataclass(frozen=True)
class Outline:
    """`rings` are closed paths [N, 2] of (x, y), with whole numbers at pixel corners.

    A ring within another is a hole. Points and lines have no rings. `plane` is (z, t), from 0.
    """

    name: str
    role: Role
    rings: list[np.ndarray]
    plane: tuple[int, ...] | None = None


def role_named(name: str) -> Role:
    # Repeated names get a number, from Fiji or the user.
    name = name.lower().rstrip("0123456789-_ ")
    if name.removesuffix("*") in ("ignore", "region", "background", "place"):
        return Role(name.removesuffix("*"))
    # QuPath ignores every class that ends in a star.
    return Role.IGNORE if name.endswith("*") else Role.CELL


def fill(rings: Sequence[np.ndarray], shape: tuple[int, ...]) -> Patch:
    """Return the pixels inside the rings, in an image of `shape`.

    As in ImageJ a pixel's centre decides, and is inside when it lies on a right or lower border.
    """
    starts = np.concatenate(rings, dtype=np.float64)
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings], dtype=np.float64)
    left, top = np.clip(np.floor(starts.min(axis=0)), 0, shape[1::-1]).astype(int)
    right, bottom = np.clip(np.ceil(starts.max(axis=0)), 0, shape[1::-1]).astype(int)
    heights = np.sort([starts[:, 1], ends[:, 1]], axis=0)
    first_row, end_row = np.clip(np.floor(heights + 0.5), top, bottom).astype(int)
    row_counts = end_row - first_row
    edge = np.repeat(np.arange(len(starts)), row_counts)
    row = end_row[edge] - (np.cumsum(row_counts)[edge] - np.arange(len(edge)))
    (x, y), (dx, dy) = starts[edge].T, (ends - starts)[edge].T
    # The small term settles ties alike whatever the rounding.
    crossing = np.floor(x + (row + 0.5 - y) * dx / dy + 0.5 + 1e-8)
    column = np.clip(crossing, left, right).astype(int)
    flips = np.zeros((bottom - top, right - left + 1), bool)
    np.logical_xor.at(flips, (row - top, column - left), True)
    return np.s_[top:bottom, left:right], np.logical_xor.accumulate(flips, axis=1)[:, :-1]
