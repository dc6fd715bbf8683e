"""Annotations that `fit` would accept, but that look like slips."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import measure
from skimage.segmentation import find_boundaries

from keras_w3.inspection.survey import Field, Survey

# Areas, as multiples of the image's median cell.
SPECK, GIANT = 0.05, 10.0
# Fewer cells are too few for a median, and may land on others' edges by chance.
MIN_CELLS_TO_COMPARE = 5
CLEARLY_BETTER_FIT = 1.4
_REORIENTATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flipped upside down": np.flipud,
    "flipped left to right": np.fliplr,
    "turned by 180°": np.flip,
    "with x and y swapped": np.transpose,
}


def find_suspects(survey: Survey) -> Iterator[tuple[Path, str]]:
    """Yield an annotation file and what is odd about it."""
    first_with: dict[bytes, Path] = {}
    for field in survey.fields:
        path = field.annotation.path
        yield from ((path, remark) for remark in field.annotation.remarks)
        if not len(field.areas):
            yield path, "holds no cell"
            continue
        twin = first_with.setdefault(hashlib.sha256(field.labels.tobytes()).digest(), path)
        if twin != path:
            yield path, f"has the very cells of {twin}"
        if turn := _better_orientation(field):
            yield path, f"fits its image better {turn}"
        yield from ((path, remark) for remark in _odd_cells(field))
    yield from ((path, "has no image, and is left out") for path in survey.unused)


def _odd_cells(field: Field) -> Iterator[str]:
    boxes = ndimage.find_objects(np.maximum(field.labels, 0))
    typical = np.median(field.areas) if len(boxes) >= MIN_CELLS_TO_COMPARE else np.nan
    places: dict[str, list[tuple[int, int]]] = {}
    for number, (box, area) in enumerate(zip(boxes, field.areas, strict=True), 1):
        mask = field.labels[box] == number
        is_cut = any(
            side.start == 0 or side.stop == size
            for side, size in zip(box, field.labels.shape, strict=True)
        )
        tests = {
            "cells in several pieces": np.bincount(measure.label(mask)[mask]).max() < 0.9 * area,
            "hollow cells": ndimage.binary_fill_holes(mask).sum() > 1.5 * area,
            "specks": area < SPECK * typical and not is_cut,
            "very large cells": area > GIANT * typical,
        }
        for kind in filter(tests.get, tests):
            row, column = np.argwhere(mask)[0]
            places.setdefault(kind, []).append((box[1].start + column, box[0].start + row))
    for kind, ((x, y), *others) in places.items():
        yield f"{kind}: {len(others) + 1}, such as at x={x}, y={y}"


def _better_orientation(field: Field) -> str | None:
    """Outlines follow edges in the image, so a mirrored annotation shows by fitting worse."""
    if len(field.areas) < MIN_CELLS_TO_COMPARE:
        return None
    grey = np.nan_to_num(field.grey, posinf=0, neginf=0)
    edges = ndimage.gaussian_gradient_magnitude(grey, 1.0)
    outlines = find_boundaries(np.maximum(field.labels, 0))
    turned = {name: turn(outlines) for name, turn in _REORIENTATIONS.items()}
    fits = {name: edges[at].mean() for name, at in turned.items() if at.shape == edges.shape}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > CLEARLY_BETTER_FIT * edges[outlines].mean() else None
