"""A run as one HTML page that needs no other file and no network, and reads without its script."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import Any

from keras_w3.batch.quality import ADVICE
from keras_w3.batch.report.gallery import gallery
from keras_w3.batch.report.plate import plate_maps
from keras_w3.batch.report.plots import histograms, movies
from keras_w3.batch.report.priority import Entry
from keras_w3.batch.results_folder import ResultFolder

# Longer lists would push all else off the screen.
MAX_LISTED = 20


def render_page(record: Mapping[str, Any], results: ResultFolder) -> str:
    """Return the report's HTML for `record`, which is the content of w3_run.json."""
    images = sorted(record["images"], key=lambda image: not image.get("flags"))
    done = [image for image in images if "cells" in image]
    anchors = {image["name"]: f"i{number}" for number, image in enumerate(done)}
    figures = {name: found for name in anchors if (found := results.preview(name, "figures"))}
    medians = {name: each["medians"] for name, each in figures.items()}
    style, script = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline';"
    policy += f" script-src 'sha256-{digest}'"
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<link rel="icon" href="data:,"><title>keras-w3 results</title>',
            f"<style>{style}</style></head><body><h1>keras-w3 results</h1>",
            f'<p id="summary">{_summary(record, done)}</p>',
            _failures([image for image in images if image["status"] == "failed"]),
            _flags(done, anchors),
            plate_maps(images, medians, anchors),
            histograms(done, figures),
            movies(done, results),
            gallery(done, anchors, results),
            _settings(record),
            f"<script>{script}</script></body></html>\n",
        ]
    )


def _summary(record: Mapping[str, Any], done: Sequence[Entry]) -> str:
    images = record["images"]
    summary = f"{record['cells']:,} cells in {len(done):,} of {len(images):,} images."
    if any(image.get("linked") for image in done):
        summary += " A 3D object or a track counts as one cell."
    if earlier := sum(bool(image.get("from_earlier_run")) for image in images):
        summary += f" Images that keep the results of an earlier run: {earlier:,}."
    if empty := sum(not image["cells"] for image in done):
        summary += f" Images without a cell: {empty:,}."
    if waiting := sum(image["status"] == "waiting" for image in images):
        summary += f" Images not done yet: {waiting:,}."
    return summary


def _failures(failed: Sequence[Entry]) -> str:
    items = [f"<li>{escape(image['error'])}</li>" for image in failed]
    if not items:
        return ""
    listed = f"<ul>{''.join(items[:MAX_LISTED])}</ul>"
    if rest := items[MAX_LISTED:]:
        listed += (
            f"<details><summary>{len(rest):,} more</summary><ul>{''.join(rest)}</ul></details>"
        )
    return f'<h2>Failed: {len(failed):,}</h2><div id="failures">{listed}</div>'


def _flags(images: Sequence[Entry], anchors: Mapping[str, str]) -> str:
    items = []
    for flag, advice in ADVICE.items():
        if names := [image["name"] for image in images if flag in image.get("flags", [])]:
            advice = re.sub("`(.*?)`", r"the option <code>\1</code>", escape(advice))
            links = [f'<a href="#{anchors[n]}">{escape(n)}</a>' for n in names[:MAX_LISTED]]
            links += [f"and {len(names) - MAX_LISTED:,} more"] * (len(names) > MAX_LISTED)
            items.append(
                f"<li><strong>{flag}</strong>: {advice}<br><small>{', '.join(links)}</small></li>"
            )
    count = sum(bool(image.get("flags")) for image in images)
    return f'<h2>Doubtful: {count:,}</h2><ul id="flags">{"".join(items)}</ul>' if items else ""


def _settings(record: Mapping[str, Any]) -> str:
    settings = {
        "model": record["model"]["path"],
        **{name: value for name, value in record["settings"].items() if value},
        "version": record["version"],
        "written": record["written"],
    }
    facts = (
        f"<dt>{name}</dt><dd>{escape(_as_text(value))}</dd>" for name, value in settings.items()
    )
    return f"<h2>Run</h2><dl>{''.join(facts)}</dl>"


def _as_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
