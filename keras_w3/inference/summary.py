"""The files that cover a whole run: its record, its page, and the table of all its cells."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from keras_w3.errors import UsageError
from keras_w3.inference.plan import Job, Task, unfinished
from keras_w3.io.model_folder import ModelRecord
from keras_w3.results.cell_files import join_tables
from keras_w3.results.folder import ResultFolder, checksum
from keras_w3.results.page import MAX_THUMBNAILS, render_page

RECORD_FILE, PAGE_FILE, TABLE_FILE = "w3_run.json", "w3_report.html", "w3_cells.csv"


def check_joined_table(results: ResultFolder) -> None:
    """Someone may have worked in it."""
    path = results.folder / TABLE_FILE
    try:
        is_ours = _table_mark(results, path).exists()
    except FileNotFoundError:
        return
    if not is_ours:
        raise UsageError(f"{path}: was edited. Give another folder with -o, or pass --overwrite.")


def write_summary(
    job: Job, tasks: Sequence[Task], failures: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Cover all shards' `tasks` as far as they are, and return an entry for each."""

    def survey() -> list[dict[str, Any]]:
        return [_entry(job, task, failures.get(task.name)) for task in tasks]

    job.results.books.mkdir(parents=True, exist_ok=True)
    _write(job, entries := survey())
    # Of two shards that end together, the one that saw less must not have the last word.
    if _any_waiting(entries) and not _any_waiting(entries := survey()):
        _write(job, entries)
    return entries


def _any_waiting(entries: Sequence[dict[str, Any]]) -> bool:
    return any(entry["status"] == "waiting" for entry in entries)


def _write(job: Job, entries: Sequence[dict[str, Any]]) -> None:
    with tempfile.TemporaryDirectory(dir=job.results.books) as drafts:
        _write_drafts(job, entries, Path(drafts))
        for draft in Path(drafts).iterdir():
            draft.replace(job.results.folder / draft.name)


def _write_drafts(job: Job, entries: Sequence[dict[str, Any]], drafts: Path) -> None:
    results, record = job.results, _record(job, entries)
    done = [entry["name"] for entry in entries if entry["status"] == "done"]
    receipts = {name: results.receipt(name) for name in done[:MAX_THUMBNAILS]}
    thumbnails = {name: receipt.thumbnail for name, receipt in receipts.items() if receipt}
    (drafts / RECORD_FILE).write_text(json.dumps(record, indent=2) + "\n")
    (drafts / PAGE_FILE).write_text(render_page(record, thumbnails), "utf-8", "replace")
    tables = [results.paths(name, ["table"])["table"] for name in done]
    if tables and all(map(Path.exists, tables)) and not _any_waiting(entries):
        join_tables(tables, drafts / TABLE_FILE)
        _table_mark(results, drafts / TABLE_FILE).touch()
    else:
        (results.folder / TABLE_FILE).unlink(missing_ok=True)


def _entry(job: Job, task: Task, error: str | None) -> dict[str, Any]:
    entry = {"name": task.name, "source": job.results.relative(task.path), "series": task.series}
    error = error or task.error
    receipt = None if error or unfinished(job, task) else job.results.receipt(task.name)
    if receipt is None:
        error = error or job.results.failure(task.name, task.stamp)
        return entry | ({"status": "failed", "error": error} if error else {"status": "waiting"})
    return entry | {
        "status": "done",
        "cells": receipt.cells,
        "axes": task.axes,
        "shape": task.shape,
        "channels": [channel + 1 for channel in task.channels],
        "pixel_size_um": task.pixel_size,
        "scale": task.scale,
    }


def _record(job: Job, entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    model = asdict(ModelRecord.read(job.model))
    kept = ("written_by", "cell_diameter", "pixel_size", "scale", "channel_names", "thresholds")
    return {
        "version": job.version,
        "written": datetime.now().astimezone().isoformat(timespec="seconds"),
        "model": {"path": str(job.model), "sha256": job.model_digest} | {k: model[k] for k in kept},
        "settings": asdict(job.options)
        | {"channel": job.channel, "axes": job.axes, "save": sorted(job.extras)},
        "cells": sum(entry.get("cells", 0) for entry in entries),
        "images": entries,
    }


def _table_mark(results: ResultFolder, table: Path) -> Path:
    """An empty file for each table that we wrote, which shards can add without a lock."""
    return results.books / f"{checksum(table):08x}.table"
