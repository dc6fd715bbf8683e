"""The folder that `suggest` writes: ROIs and GeoJSON for each image, and one table."""

import csv
import io
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_w3.errors import UsageError
from keras_w3.io.annotations.imagej import write_roi_set
from keras_w3.io.annotations.outlines import Role
from keras_w3.io.annotations.proposals import pixel_checksum
from keras_w3.io.annotations.qupath import write_geojson
from keras_w3.io.atomic import replacing, require_folder_or_nothing
from keras_w3.io.layout.names import distinct_names
from keras_w3.io.layout.suffixes import SUGGESTIONS_STEM_ENDING, SUGGESTIONS_TABLE_FILE
from keras_w3.io.tables import as_spreadsheet_text
from keras_w3.suggestion.ranking import Suggestion

_WRITERS = {".zip": write_roi_set, ".geojson": write_geojson}


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder with earlier suggestions, in which the user may have saved corrections."""
    require_folder_or_nothing(folder, "suggestions")
    if _outline_files(folder) and not overwrite:
        raise UsageError(
            f"{folder}: holds suggestions already. Give another folder as `output`, or add"
            " `overwrite=True` if you have saved no corrections in them."
        )


def write_suggestions(
    folder: Path, suggestions: Sequence[Suggestion], images: Collection[Path]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for outdated in _outline_files(folder):
        outdated.unlink()
    by_image = defaultdict(list)
    for suggestion in suggestions:
        outline = suggestion.outline
        if outline.role is Role.CELL:
            outline = replace(outline, checksum=pixel_checksum(outline.rings))
        by_image[suggestion.image].append(outline)
    names = distinct_names(images)
    for image, outlines in by_image.items():
        for suffix, write in _WRITERS.items():
            write(folder / f"{names[image]}{SUGGESTIONS_STEM_ENDING}{suffix}", outlines)
    with replacing(folder / SUGGESTIONS_TABLE_FILE) as file:
        file.write(_table(suggestions, names).encode("utf-8-sig"))


def _outline_files(folder: Path) -> list[Path]:
    return [
        path for suffix in _WRITERS for path in folder.glob(f"*{SUGGESTIONS_STEM_ENDING}{suffix}")
    ]


def _table(suggestions: Sequence[Suggestion], names: dict[Path, str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["name", "image", "x", "y", "width", "height", "cells", "score"])
    for each in suggestions:
        corners = np.concatenate(each.outline.rings)
        box = [*corners.min(axis=0), *np.ptp(corners, axis=0)]
        image = as_spreadsheet_text(names[each.image])
        writer.writerow([each.outline.name, image, *box, each.cells, f"{each.score:.3f}"])
    return text.getvalue()
