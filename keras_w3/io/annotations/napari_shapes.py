"""Outlines in the CSV file that napari saves for a Shapes layer."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotations.outlines import Outline, Role, ellipse

_HEADER = ["index", "shape-type", "vertex-index"]


def is_shapes_table(path: Path) -> bool:
    """Return whether this CSV file is from a Shapes layer, even if a spreadsheet has changed it."""
    with path.open("rb") as file:
        return b"shape-type" in file.read(1024).replace(b"\0", b"").lower()


def read_shapes(path: Path) -> list[Outline]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = (row for row in csv.reader(file) if any(map(str.strip, row)))
    axes = [f"axis-{axis}" for axis in range(max(len(header) - len(_HEADER), 2))]
    if header != _HEADER + axes:
        raise InputError(
            f"{path}: does not begin with the columns {','.join(_HEADER + axes)}."
            " Save the Shapes layer again from napari."
        )
    shapes: dict[tuple[int, str], dict[int, list[float]]] = defaultdict(dict)
    for row in rows:
        if len(row) != len(header):
            raise ValueError(f"the row {','.join(row)} does not have {len(header)} values")
        vertices, vertex = shapes[int(row[0]), row[1].strip()], int(row[2])
        if vertex in vertices:
            raise ValueError(f"shape {row[0]} has vertex {vertex} twice")
        vertices[vertex] = list(map(float, row[3:]))
    return [
        _outline(*key, np.array([shapes[key][at] for at in sorted(shapes[key])]))
        for key in sorted(shapes)
    ]


def _outline(index: int, kind: str, vertices: np.ndarray) -> Outline:
    # napari puts the row first, and whole numbers at the pixels' centres.
    corners, leading = vertices[:, [-1, -2]] + 0.5, np.rint(vertices[:, :-2])
    if kind not in ("polygon", "rectangle", "ellipse", "line", "path"):
        raise ValueError(f"{kind!r} is not a napari shape")
    if kind in ("line", "path") or len(corners) < 3:
        return Outline(str(index), Role.CELL, [])
    if (leading != leading[0]).any():
        raise ValueError(f"shape {index} does not lie in one XY plane")
    if kind == "ellipse":
        # The file has the corners of its box, which may be turned.
        corners = ellipse(corners.mean(axis=0), (corners[[1, 3]] - corners[0]) / 2)
    return Outline(str(index), Role.CELL, [corners], array_index=tuple(map(int, leading[0])))
