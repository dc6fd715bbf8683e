"""The files with an entry for each cell: a table, ImageJ's ROIs and QuPath's annotations."""

import csv
import json
import math
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, TextIO

import numpy as np

from keras_w3.io.annotations.imagej import add_roi
from keras_w3.io.annotations.outlines import Outline, Role
from keras_w3.io.annotations.qupath import as_feature
from keras_w3.io.images.stack import Stack
from keras_w3.io.tables import as_spreadsheet_text
from keras_w3.labels.measures import Columns
from keras_w3.labels.tracing import trace

SIGNIFICANT_DIGITS = 7


def open_table(path: Path, mode: Literal["r", "w"]) -> TextIO:
    """Open a CSV file as UTF-8 with a byte order mark, which Excel needs to detect the encoding."""
    return path.open(mode, encoding="utf-8-sig", errors="replace", newline="")


class CellFiles:
    """Writes those of "table", "rois" and "geojson" that `paths` has, plane after plane."""

    def __init__(self, paths: Mapping[str, Path], name: str, image: Stack) -> None:
        self._name, self._image = name, image
        self._files = ExitStack()
        keep = self._files.enter_context
        self._table = keep(open_table(paths["table"], "w")) if "table" in paths else None
        self._rois = keep(zipfile.ZipFile(paths["rois"], "w")) if "rois" in paths else None
        self._geojson = keep(paths["geojson"].open("w")) if "geojson" in paths else None
        self._separator = "\n"
        if self._geojson:
            self._geojson.write('{"type": "FeatureCollection", "features": [')
            self._files.callback(self._geojson.write, "\n]}\n")

    def add(self, plane: int, labels: np.ndarray, columns: Columns) -> None:
        """Write one plane's cells. `columns` may be empty if only ROIs are written."""
        position = self._image.position(plane)
        if self._table:
            writer = csv.writer(self._table)
            if plane == 0:
                writer.writerow(["image", *map(str.lower, position), *columns])
            start = [as_spreadsheet_text(self._name), *(at + 1 for at in position.values())]
            writer.writerows([*start, *row] for row in _rows(columns))
        if self._rois or self._geojson:
            rows, prefix = _rows(columns), self._image.plane_ending(plane)[1:]
            has_channels = _has_channels_in_fiji(self._image)
            for label, rings in trace(labels):
                if self._rois:
                    name = f"{prefix}_{label}" if prefix else str(label)
                    add_roi(self._rois, Outline(name, Role.CELL, rings), position, has_channels)
                if self._geojson:
                    measurements = dict(zip(columns, next(rows), strict=True))
                    feature = _feature(
                        Outline(str(label), Role.CELL, rings), position, measurements
                    )
                    self._geojson.write(self._separator + json.dumps(feature))
                    self._separator = ",\n"

    def close(self) -> None:
        self._files.close()


def join_tables(
    tables: Sequence[Path], joined: Path, earlier: Path, carried: Collection[str]
) -> set[str]:
    """Write all rows under all columns, which differ with the images' axes and channels.

    The images named in `carried` keep their rows from the `earlier` joined table. Return those
    that had any.
    """
    names: dict[str, None] = {"image": None}
    wanted, found = {as_spreadsheet_text(name): name for name in carried}, set()
    sources = [*tables, earlier] if carried else tables
    # A shard may be replacing one of these tables. It then joins them again when it ends.
    for path in sources:
        with suppress(FileNotFoundError), open_table(path, "r") as file:
            names |= dict.fromkeys(next(csv.reader(file)))
    with open_table(joined, "w") as target:
        columns = sorted(names, key=lambda name: name not in ("image", "t", "z"))
        writer = csv.DictWriter(target, columns, extrasaction="ignore")
        writer.writeheader()
        for path in sources:
            with suppress(FileNotFoundError), open_table(path, "r") as file:
                rows: Iterable[dict[str, str]] = csv.DictReader(file)
                if path == earlier:
                    rows = [row for row in rows if row.get("image") in wanted]
                    found = {wanted[row["image"]] for row in rows}
                writer.writerows(rows)
    return found


def _has_channels_in_fiji(image: Stack) -> bool:
    """Return whether Fiji opens the image with several channels.

    ImageJ opens an RGB TIFF as one channel. Bio-Formats, which opens the rest, as three.
    """
    name = image.path.name.lower()
    is_plain_tiff = name.endswith((".tif", ".tiff")) and ".ome." not in name
    return len(image.channel_names) > 1 and not (image.is_rgb and is_plain_tiff)


def _rows(columns: Columns) -> Iterator[list[float | None]]:
    for row in zip(*(values.tolist() for values in columns.values()), strict=True):
        yield [value if isinstance(value, int) else _shortened(value) for value in row]


def _shortened(value: float) -> float | None:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if math.isfinite(value) else None


def _feature(
    outline: Outline, position: Mapping[str, int], measurements: Mapping[str, float | None]
) -> dict[str, object]:
    """Return a GeoJSON feature of type annotation, since QuPath's detections cannot be edited."""
    feature = as_feature(outline)
    known = {name: value for name, value in measurements.items() if value is not None}
    feature["properties"]["measurements"] = known
    if position:
        feature["geometry"]["plane"] = {
            "c": -1,
            "z": position.get("Z", 0),
            "t": position.get("T", 0),
        }
    return feature
