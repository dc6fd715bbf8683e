"""The files that cover a whole run: its record, its page, and the table of all its cells."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from keras_w3.batch.job import Job
from keras_w3.batch.plan import Task, unfinished
from keras_w3.batch.report import MAX_THUMBNAILS, render_page
from keras_w3.batch.results_folder import OVERWRITE_ADVICE, ResultFolder, checksum
from keras_w3.batch.writers.cell_files import join_tables
from keras_w3.errors import UsageError
from keras_w3.io.layout.suffixes import JOINED_TABLE_FILE, REPORT_FILE, RUN_FILE
from keras_w3.models.record import ModelRecord


def check_joined_table(results: ResultFolder) -> None:
    """Raise UsageError if the user has edited the joined table."""
    path = results.folder / JOINED_TABLE_FILE
    try:
        is_ours = _table_mark(results, path).exists()
    except FileNotFoundError:
        return
    if not is_ours:
        raise UsageError(f"{path}: was edited. {OVERWRITE_ADVICE}")


def write_summary(
    job: Job, tasks: Sequence[Task], failures: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Write the run's files for the `tasks` of all shards, and return each task's entry."""

    def current_entries() -> list[dict[str, Any]]:
        return [_entry(job, task, failures.get(task.name)) for task in tasks]

    job.results.state_dir.mkdir(parents=True, exist_ok=True)
    _write(job, entries := current_entries())
    # Another shard may have ended meanwhile, and this one has just replaced its fuller summary.
    if _any_waiting(entries) and not _any_waiting(entries := current_entries()):
        _write(job, entries)
    return entries


def _any_waiting(entries: Sequence[dict[str, Any]]) -> bool:
    return any(entry["status"] == "waiting" for entry in entries)


def _write(job: Job, entries: Sequence[dict[str, Any]]) -> None:
    with tempfile.TemporaryDirectory(dir=job.results.state_dir) as drafts:
        _write_drafts(job, entries, Path(drafts))
        for draft in Path(drafts).iterdir():
            draft.replace(job.results.folder / draft.name)


def _write_drafts(job: Job, entries: Sequence[dict[str, Any]], drafts: Path) -> None:
    results, record = job.results, _record(job, entries)
    done = [entry["name"] for entry in entries if entry["status"] == "done"]
    manifests = {name: results.manifest(name) for name in done[:MAX_THUMBNAILS]}
    thumbnails = {name: manifest.thumbnail for name, manifest in manifests.items() if manifest}
    (drafts / RUN_FILE).write_text(json.dumps(record, indent=2) + "\n")
    (drafts / REPORT_FILE).write_text(render_page(record, thumbnails), "utf-8", "replace")
    tables = [results.paths(name, ["table"])["table"] for name in done]
    if tables and all(map(Path.exists, tables)) and not _any_waiting(entries):
        join_tables(tables, drafts / JOINED_TABLE_FILE)
        _table_mark(results, drafts / JOINED_TABLE_FILE).touch()
    else:
        (results.folder / JOINED_TABLE_FILE).unlink(missing_ok=True)


def _entry(job: Job, task: Task, error: str | None) -> dict[str, Any]:
    entry = {"name": task.name, "source": job.results.relative(task.path), "series": task.series}
    error = error or task.error
    manifest = None if error or unfinished(job, task) else job.results.manifest(task.name)
    if manifest is None:
        error = error or job.results.failure(task.name, task.fingerprint)
        return entry | ({"status": "failed", "error": error} if error else {"status": "waiting"})
    return entry | {
        "status": "done",
        "cells": manifest.cells,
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
        | {"channel": job.reading.channel, "axes": job.reading.axes, "save": sorted(job.extras)},
        "cells": sum(entry.get("cells", 0) for entry in entries),
        "images": entries,
    }


def _table_mark(results: ResultFolder, table: Path) -> Path:
    """Return the empty file that marks this content as ours. Shards add these without a lock."""
    return results.state_dir / f"{checksum(table):08x}.table"
