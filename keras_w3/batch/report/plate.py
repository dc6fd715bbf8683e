"""The plate map: a figure for each well, where the images' names say which well they show."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape
from statistics import mean, median
from string import ascii_uppercase
from typing import Any

from keras_w3.batch.report.charts import as_number
from keras_w3.batch.report.figures import title_of
from keras_w3.batch.report.priority import Entry

# The rows and columns of plates with 6 to 1,536 wells.
PLATES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
ROW_NAMES = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]
# The style sheet has a colour for each level.
LEVELS = 9
MAX_FIGURES = 20
_WELL_NAMES = (r"R([0-9]+)[-_ ]?C([0-9]+)", r"([A-Z]{1,2})[-_ ]*([0-9]+)")

type Well = tuple[int, int]
type Medians = Mapping[str, Mapping[str, float]]


def well_of(parts: Mapping[str, Any]) -> Well | None:
    """Return the row and column from 0, or None if the name's parts give none that a plate has."""
    named = {key.lower(): str(value).strip().upper() for key, value in parts.items()}
    row, column = named.get("row", ""), named.get("column", named.get("col", ""))
    for pattern in _WELL_NAMES:
        if match := re.fullmatch(pattern, named.get("well", "")):
            row, column = match.groups()
    rows, columns = PLATES[-1]
    at = _index(row), _index(column)
    return at if 0 <= at[0] < rows and 0 <= at[1] < columns else None


def plate_maps(images: Sequence[Entry], medians: Medians, anchors: Mapping[str, str]) -> str:
    """Return a map of each plate, all on one scale. `medians` has each image's figures by name."""
    wells: dict[tuple[str, Well], list[Entry]] = defaultdict(list)
    for image in images:
        parts = {key.lower(): value for key, value in (image.get("parts") or {}).items()}
        if well := well_of(parts):
            wells[str(parts.get("plate", "")), well].append(image)
    figures = {key: _figures(group, medians) for key, group in wells.items()}
    titles = list(dict.fromkeys(title for each in figures.values() for title in each))
    if not titles:
        return ""
    ranges = {}
    for title in titles[:MAX_FIGURES]:
        values = [each[title] for each in figures.values() if title in each]
        ranges[title] = min(values), max(values)
    plates: dict[str, dict[Well, str]] = defaultdict(dict)
    for (plate, well), group in wells.items():
        name = f"{plate} {ROW_NAMES[well[0]]}{well[1] + 1:02d}".strip()
        plates[plate][well] = _well(name, group, figures[plate, well], ranges, anchors)
    ends = [[as_number(end) for end in each] for each in ranges.values()]
    options = "".join(
        f'<option data-low="{low}" data-high="{high}">{escape(title)}</option>'
        for title, (low, high) in zip(ranges, ends, strict=True)
    )
    scale = "".join(f'<span class="level{level}"></span>' for level in range(LEVELS))
    tables = "".join(_table(plate, plates[plate]) for plate in sorted(plates))
    elsewhere = len(images) - sum(map(len, wells.values()))
    note = f" Images whose names give no well: {elsewhere:,}." if elsewhere else ""
    return (
        '<section id="plates"><h2>Plate</h2><p class="controls"><select aria-label="Figure"'
        f' autocomplete="off" disabled>{options}</select><span id="scale"><span'
        f' id="low">{ends[0][0]}</span>{scale}<span'
        f' id="high">{ends[0][1]}</span></span></p>{tables}<small>Click a well to see its images.'
        f" An orange corner marks a well with a flagged or failed image.{note}</small></section>"
    )


def _index(text: str) -> int:
    if re.fullmatch("0*[0-9]{1,2}", text):
        return int(text) - 1
    return ROW_NAMES.index(text) if text in ROW_NAMES else -1


def _figures(images: Sequence[Entry], medians: Medians) -> dict[str, float]:
    if not (done := [image for image in images if "cells" in image]):
        return {}
    values = defaultdict(list)
    for image in done:
        for figure, value in medians.get(image["name"], {}).items():
            values[f"Median {title_of(figure)}"].append(value)
    # A sum would make a well that lacks a field look as if it had lost cells.
    count = round(mean(image["cells"] for image in done), 1)
    return {"Count per image": count} | {title: median(each) for title, each in values.items()}


def _well(
    name: str,
    images: Sequence[Entry],
    figures: Mapping[str, float],
    ranges: Mapping[str, tuple[float, float]],
    anchors: Mapping[str, str],
) -> str:
    shown = []
    for title, (low, high) in ranges.items():
        if title in figures:
            share = (figures[title] - low) / (high - low) if high > low else 0.5
            shown.append(f"{min(int(share * LEVELS), LEVELS - 1)}:{as_number(figures[title])}")
        else:
            shown.append(":?")
    level, text = shown[0].split(":")
    cards = [anchors[image["name"]] for image in images if image["name"] in anchors]
    is_doubtful = any(image.get("flags") or image["status"] == "failed" for image in images)
    link = f' href="#{cards[0]}" data-images="{" ".join(cards)}"' if cards else ""
    return (
        ('<td class="doubtful">' if is_doubtful else "<td>")
        + f'<a class="level{level}" title="{escape(name)}"{link}'
        + f' data-figures="{" ".join(shown)}">{text}</a>'
    )


def _table(plate: str, wells: Mapping[Well, str]) -> str:
    last_row, last_column = map(max, zip(*wells, strict=True))
    rows, columns = next(size for size in PLATES if last_row < size[0] and last_column < size[1])
    lines = ["<th>" + "".join(f"<th>{column + 1}" for column in range(columns))]
    for row in range(rows):
        cells = (wells.get((row, column), "<td>") for column in range(columns))
        lines.append(f"<th>{ROW_NAMES[row]}{''.join(cells)}")
    heading = f"<h3>{escape(plate)}</h3>" if plate else ""
    return f'{heading}<div class="plate"><table><tr>{"<tr>".join(lines)}</table></div>'
