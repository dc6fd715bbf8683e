"""The files that cover a whole results folder: its record, its report, and its two tables."""

import csv
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from keras_w3.batch.job import Job
from keras_w3.batch.plan import Task, unfinished
from keras_w3.batch.report import render_page
from keras_w3.batch.results_folder import OVERWRITE_ADVICE, ResultFolder, checksum
from keras_w3.batch.writers.tables import join_tables, open_table
from keras_w3.errors import UsageError
from keras_w3.io.atomic import draft_folder
from keras_w3.io.layout.suffixes import IMAGES_TABLE_FILE, JOINED_TABLE_FILE, REPORT_FILE, RUN_FILE
from keras_w3.io.tables import as_spreadsheet_text
from keras_w3.models.record import ModelRecord

logger = logging.getLogger(__name__)

type Entry = dict[str, Any]
MODEL_HASH_LENGTH = 12
IMAGE_COLUMNS = (
    "cells",
    "outlines",
    "linked",
    "divisions",
    "median_diameter_px",
    "median_confidence",
    "scale",
    "estimated_diameter_px",
    "pixel_size_um",
)


def check_joined_tables(results: ResultFolder) -> None:
    """Raise UsageError if the user has edited a table that covers the whole folder."""
    for path in (results.folder / name for name in (JOINED_TABLE_FILE, IMAGES_TABLE_FILE)):
        if path.exists() and not _table_mark(results, path).exists():
            raise UsageError(f"{path}: was edited. {OVERWRITE_ADVICE}")


def write_summary(job: Job, tasks: Sequence[Task], failures: Mapping[str, str]) -> list[Entry]:
    """Write the run record, report and tables, and return each image's entry.

    They cover the `tasks` of all shards, and the folder's other results.
    """
    results = job.results
    # Runs take turns, so that the last one to end includes the results of all others.
    with results.lock(), draft_folder(results.state_dir) as drafts:
        entries = {task.name: _entry_of(job, task, failures.get(task.name)) for task in tasks}
        for name, earlier in _earlier_entries(results, tasks).items():
            if entries.get(name, {}).get("status") != "done":
                entries[name] = earlier | entries.get(name, {})
        ordered = [entries[name] for name in sorted(entries)]
        _write_drafts(job, ordered, drafts)
        for draft in drafts.iterdir():
            draft.replace(results.folder / draft.name)
    return ordered


def _earlier_entries(results: ResultFolder, tasks: Sequence[Task]) -> dict[str, Entry]:
    """Return the entries of all results in the folder, and of the images that failed before.

    Results that an image has left under a former name are left out, or its cells would count twice.
    """
    names = {task.name for task in tasks}
    readable = (task for task in tasks if not task.error)
    sources = {results.relative(p) for task in readable for p in (task.path, *task.other_files)}

    def exists(entry: Entry) -> bool:
        return (results.folder / entry["source"]).exists()

    stored = {name: entry for name in results.names() if (entry := _stored_entry(results, name))}
    present = {entry.get("input_digest") for entry in stored.values() if exists(entry)} - {None}

    def is_renamed(entry: Entry) -> bool:
        was_moved = not exists(entry) and entry.get("input_digest") in present
        return entry["name"] not in names and (was_moved or entry["source"] in sources)

    if renamed := [name for name in stored if is_renamed(stored[name])]:
        message = (
            "Results left out of the report and the combined tables because their image was"
            " renamed: %d, such as %s."
        )
        logger.info(message, len(renamed), renamed[0])
    entries = {name: stored[name] | {"from_earlier_run": True} for name in stored.keys() - renamed}
    for name, entry in results.recorded_entries().items():
        is_retried = name in names or entry["source"] in sources
        if entry["status"] == "failed" and exists(entry) and not is_retried:
            entries.setdefault(name, entry)
    return entries


def _write_drafts(job: Job, entries: Sequence[Entry], drafts: Path) -> None:
    results, record = job.results, _record(job, entries)
    held = [entry["name"] for entry in entries if "cells" in entry]
    (drafts / RUN_FILE).write_text(json.dumps(record, indent=2) + "\n")
    (drafts / REPORT_FILE).write_text(render_page(record, results), "utf-8", "replace")
    _write_images_table(drafts / IMAGES_TABLE_FILE, entries)
    _table_mark(results, drafts / IMAGES_TABLE_FILE).touch()

    tables = {name: path for name in held if (path := results.unchanged(name, "table"))}
    if tables or (results.folder / JOINED_TABLE_FILE).exists():
        # Where the user has edited or deleted an image's own table, its rows stay as they were.
        carried = {
            name for name in held if name not in tables and results.was_written(name, "table")
        }
        earlier = results.folder / JOINED_TABLE_FILE
        rows_of = join_tables(list(tables.values()), drafts / JOINED_TABLE_FILE, earlier, carried)
        _table_mark(results, drafts / JOINED_TABLE_FILE).touch()
        if lacking := [name for name in held if name not in tables and name not in rows_of]:
            message = "Images missing from %s because their table was not saved: %d, such as %s."
            logger.warning(message, JOINED_TABLE_FILE, len(lacking), lacking[0])


def _write_images_table(path: Path, entries: Sequence[Entry]) -> None:
    with open_table(path, "w") as file:
        writer = csv.writer(file)
        parts = dict.fromkeys(part for entry in entries for part in entry.get("parts", {}))
        writer.writerow(["image", *parts, "status", *IMAGE_COLUMNS, "channel", "model", "flags"])
        for entry in entries:
            values = (entry.get(name) for name in IMAGE_COLUMNS)
            shown = (f"{value:.4g}" if isinstance(value, float) else value for value in values)
            channels = " ".join(map(str, entry.get("channel_names") or entry.get("channels") or []))
            channel = as_spreadsheet_text(channels)
            model = entry.get("model_sha256", "")[:MODEL_HASH_LENGTH]
            flags = " ".join(entry.get("flags", []))
            names = [entry["name"], *(entry.get("parts", {}).get(part, "") for part in parts)]
            writer.writerow(
                [*map(as_spreadsheet_text, names), entry["status"], *shown, channel, model, flags]
            )


def _entry_of(job: Job, task: Task, error: str | None) -> Entry:
    entry: Entry = {
        "name": task.name,
        "source": job.results.relative(task.path),
        "series": task.series,
    }
    entry["parts"], error = task.parts, error or task.error
    if (
        not error
        and not unfinished(job, task)
        and (stored := _stored_entry(job.results, task.name))
    ):
        return stored | entry
    error = error or job.results.failure(task.name, task.fingerprint)
    return entry | ({"status": "failed", "error": error} if error else {"status": "waiting"})


def _stored_entry(results: ResultFolder, name: str) -> Entry | None:
    """Return the entry of the results that the folder holds under `name`, if any."""
    manifest = results.manifest(name)
    if manifest is None or not results.paths(name, ["masks"])["masks"].exists():
        return None
    entry = {"name": name, "source": manifest.source, "series": manifest.series, "status": "done"}
    return entry | {"cells": manifest.cells} | manifest.details


def _record(job: Job, entries: Sequence[Entry]) -> dict[str, Any]:
    model = asdict(ModelRecord.read(job.model))
    kept = ("written_by", "cell_diameter", "pixel_size", "scale", "channel_names", "thresholds")
    return {
        "version": job.version,
        "written": datetime.now().astimezone().isoformat(timespec="seconds"),
        "model": {"path": str(job.model), "sha256": job.model_digest} | {k: model[k] for k in kept},
        "settings": asdict(job.options)
        | {
            "pattern": job.pattern,
            "channel": job.read_options.channel,
            "axes": job.read_options.axes,
            "save": sorted(job.extras),
        },
        "cells": sum(entry.get("cells", 0) for entry in entries),
        "images": entries,
    }


def _table_mark(results: ResultFolder, table: Path) -> Path:
    """Return the path of the empty file that marks this table's content as written by keras-w3."""
    return results.state_dir / f"{checksum(table):08x}.table"
