"""Telling the cells that `suggest` proposed, and that nobody has changed since, from the others.

Fiji and QuPath keep an outline's name when it is edited, so a proposal also carries a checksum.
"""

import re
import zlib
from collections.abc import Sequence

import numpy as np

from keras_w3.io.annotations.outlines import NO_LIMITS, Outline, fill
from keras_w3.labels.tracing import Rings

# The checksum has this name as an ImageJ ROI's property and as a QuPath object's measurement.
CHECKSUM_KEY = "w3_checksum"


def is_named_as_proposal(name: str) -> bool:
    return bool(re.match(r"Missed-\d", name))


def pixel_checksum(rings: Rings) -> int:
    """Return a number that depends on the pixels inside, and not on the order of the corners."""
    (rows, columns), mask = fill(rings, NO_LIMITS)
    pixels = np.argwhere(mask) + np.array([rows.start, columns.start])
    # QuPath stores measurements as 32-bit floats, which hold six digits for certain.
    return zlib.crc32(pixels.astype("<i8").tobytes()) % 10**6


def find_unedited(cells: Sequence[Outline]) -> list[bool]:
    """Return for each of a file's cells whether it is a proposal with the pixels that it had."""
    if any(cell.checksum is not None for cell in cells):
        return [c.checksum is not None and c.checksum == pixel_checksum(c.rings) for c in cells]
    # Without checksums, an edit shows as a dragged corner that no longer follows the pixel edges.
    return [cell.is_proposal and all(map(_follows_pixel_edges, cell.rings)) for cell in cells]


def _follows_pixel_edges(ring: np.ndarray) -> bool:
    steps = ring - np.roll(ring, 1, axis=0)
    return not (ring % 1).any() and not steps.all(axis=1).any()
