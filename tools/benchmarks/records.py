"""Benchmark results on disk, and the tables in docs/ that are made from them."""

import json
import os
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "benchmarks.md"


def remembered(path: Path, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return the result stored at `path`, measuring it first if need be, so that runs resume."""
    if not path.exists():
        result = {**measure(), "hardware": hardware()}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result, indent=2))
    return json.loads(path.read_text())


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"| {' | '.join(shown)} |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def publish(name: str, text: str) -> None:
    """Replace what stands between the page's two `<!-- name -->` marks."""
    mark = f"<!-- {name} -->"
    before, _, after = PAGE.read_text("utf-8").split(mark)
    PAGE.write_text(f"{before}{mark}\n{text}\n{mark}{after}", "utf-8")
