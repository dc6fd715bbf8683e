"""The result of `evaluate` as text."""

import csv
import io
import json
from typing import Any

from keras_w3.metrics.mistakes import KINDS

TABLE_COLUMNS = (
    "tp",
    "fp",
    "fn",
    "p05",
    "recall",
    "rq",
    "sq",
    "pq",
    "ap50",
    "ap75",
    "ap90",
    "ap_mean",
)
POOLED = "(pooled)"


def as_table(result: dict[str, Any]) -> str:
    columns = [column for column in TABLE_COLUMNS if column in result]
    rows = [["image", *map(str.upper, columns)]]
    for name, scores in _rows(result):
        values = (scores[column] for column in columns)
        rows.append([name, *(f"{v:.3f}" if isinstance(v, float) else str(v) for v in values)])
    mistakes = ", ".join(f"{result[kind]} {kind}" for kind in KINDS if kind in result)
    return "\n".join([*align(rows), f"Mistakes: {mistakes}"])


def align(rows: list[list[str]], text_columns: int = 1) -> list[str]:
    """Pad cells into columns: the first `text_columns` flush left, and the numbers flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * text_columns + ">" * (len(widths) - text_columns)
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, formats)) for row in rows]


def as_csv(result: dict[str, Any]) -> str:
    columns = [key for key in result if key != "images"]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["image", *columns])
    for name, scores in _rows(result):
        writer.writerow([as_spreadsheet_text(name), *(round(scores[c], 6) for c in columns)])
    return text.getvalue().rstrip("\n")


def as_spreadsheet_text(name: str) -> str:
    """A spreadsheet would run a name such as "=A1" as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


def as_json(result: dict[str, Any]) -> str:
    return json.dumps(result, indent=2)


def _rows(result: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    return [*result["images"].items(), (POOLED, result)]
