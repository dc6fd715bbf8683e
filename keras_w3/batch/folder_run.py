"""`segment`: from image files and folders to a folder of results."""

import logging
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_w3.arguments import Channels, PathLike, as_flag, as_path, as_paths
from keras_w3.batch.cluster import segment_on_cluster
from keras_w3.batch.job import Job, as_shard
from keras_w3.batch.migration import add_missing_details
from keras_w3.batch.outcome import RunSummary, log_closing_messages
from keras_w3.batch.pipeline import segment_here
from keras_w3.batch.plan import Task, plan, plan_fields, unfinished
from keras_w3.batch.summary import check_joined_tables, write_summary
from keras_w3.errors import Cancelled, InputError, UsageError
from keras_w3.inference.loading import load
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.layout.fields import group_fields
from keras_w3.io.layout.listing import find_images
from keras_w3.io.layout.names import name_key
from keras_w3.io.layout.pairing import find_truth
from keras_w3.io.layout.pattern_hints import log_pattern_hint
from keras_w3.io.layout.patterns import as_pattern
from keras_w3.io.layout.suffixes import REPORT_FILE
from keras_w3.io.locks import claiming
from keras_w3.metrics.evaluation import score_files, summarise
from keras_w3.models.folder import find_version
from keras_w3.models.record import ModelRecord
from keras_w3.progress import Progress, ProgressListener
from keras_w3.settings import (
    AUTO,
    DEFAULT_EXTRA_OUTPUTS,
    DEFAULT_LINK,
    DEFAULT_METHOD,
    RESULTS_FOLDER,
    SegmentOptions,
)

if TYPE_CHECKING:
    from keras_w3.inference.model import Model

logger = logging.getLogger(__name__)


def segment(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike = RESULTS_FOLDER,
    # Model is not imported yet, so without the quotes inspect.signature would raise a NameError.
    model: "PathLike | Model | None" = None,  # noqa: UP037
    *,
    pattern: str | None = None,
    channel: Channels | None = None,
    axes: str | None = None,
    diameter: float | str | None = None,
    save: str | Collection[str] = DEFAULT_EXTRA_OUTPUTS,
    method: str = DEFAULT_METHOD,
    flips: bool = False,
    tile: int | None = None,
    sensitivity: float = 0.0,
    nuclei: str | int | None = None,
    expand: float | None = None,
    link: str = DEFAULT_LINK,
    z_step: float | None = None,
    min_area: float | None = None,
    max_area: float | None = None,
    drop_edge: bool = False,
    precision: str = AUTO,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    truth: PathLike | None = None,
    on_progress: ProgressListener | None = None,
    cancel: threading.Event | None = None,
) -> RunSummary:
    """Find the cells in image files, and write labels, tables and a report, as the command does.

    A repeated call keeps the images that are finished. An image that fails does not stop the
    others, and raises no error: look at the summary's `failures`.

    Parameters
    ----------
    inputs : path or list of paths
        Image files, and folders that are searched with their subfolders.
    output : path
        The folder for the results.
    model : path or Model, optional
        As for `load`, or what `load` returned. By default, the shipped model.
    pattern : str, optional
        The parts of the files' names, such as "{well}_w{c}.tif". Files that differ only in {c}, {z}
        and {t} are one image, and the other parts become columns of its tables.
    channel : str, int or list of them, optional
        The channels to segment, by name or by number from 1.
    axes : str, optional
        The axes of files that do not state them, such as "ZYX".
    diameter, method, flips, tile, sensitivity
        As for `Model.segment`.
    nuclei, expand, link, z_step, min_area, max_area, drop_edge, precision
        Likewise.
    save : str or list of str
        What to write besides the labels: any of "overlay", "table", "rois", "geojson" and
        "probabilities", or "all", or "none".
    shard : (int, int) or str, optional
        Do only the Ith of N parts, given as (I, N) or "I/N". I may count from 0 or from 1.
    scheduler : str, optional
        The address of a dask scheduler, whose workers then do the work.
    overwrite : bool
        Overwrite results that were edited or came from another image.
    truth : path, optional
        Annotations to score the results against.
    on_progress : callable, optional
        Is called with the share done and the seconds left.
    cancel : threading.Event, optional
        Set it from any thread, and the call raises `Cancelled`. Finished images are kept.

    Returns
    -------
    RunSummary

    Examples
    --------
    >>> summary = keras_w3.segment("annotated/images", "results", save="table")
    >>> summary.images, summary.failures, summary.report.name
    (3, {}, 'w3_report.html')
    """
    progress, overwrite = Progress(on_progress, cancel), as_flag("overwrite", overwrite)
    loaded: Any = model if hasattr(model, "signatures_for") else None
    version = (
        loaded.path if loaded else find_version(None if model is None else as_path("model", model))
    )
    options, name_parts = SegmentOptions.among(locals()), as_pattern(pattern)
    job = Job.given(version, output, options, ReadOptions.given(channel, axes), save, pattern)
    if loaded and loaded.digest != job.model_digest:
        raise UsageError(f"`model` was loaded before {version} changed. Load it again.")
    index, shards = as_shard(shard)
    listing = find_images(as_paths("inputs", inputs))
    if name_parts:
        fields, unmatched = group_fields(listing.images, name_parts)
        everything = plan_fields(job, fields, progress)
    else:
        log_pattern_hint(listing.images)
        fields, unmatched, everything = [], {}, plan(job, listing.images, progress)
    tasks = [task for task in everything if task.index % shards == index]
    readable = [task for task in tasks if not task.error]
    files = [task.as_own_file for task in everything if not task.error]
    truths = {} if truth is None else find_truth(files, as_path("truth", truth), fields)
    origins, annotations = {task.name: task.origin for task in readable}, truths.values()
    results, failures = job.results, dict[str, str]()
    results.require_apart_from([task.path for task in readable], annotations)
    advice = f"{results.folder}: another run is writing these results. Wait for it to end."
    with claiming(results.state_dir, list(map(name_key, origins)), advice):
        add_missing_details(results)
        results.require_nothing_lost(origins, annotations, overwrite)
        if not overwrite and not options.has_nuclei:
            results.require_no_nuclei(origins)
        if not overwrite:
            check_joined_tables(results)
        results.follow_moves(origins)
        results.discard_drafts(origins)
        outdated = {
            name
            for name, origin in origins.items()
            if (manifest := results.manifest(name)) and manifest.fingerprint != origin.fingerprint
        }
        try:
            for task, failure in _outcomes(job, tasks, loaded, scheduler, progress.stage(0, 0.99)):
                if failure:
                    logger.error("Error: %s", failure)
                    failures[task.name] = failure
        except Cancelled, KeyboardInterrupt:
            # The joined files would otherwise describe results that were just replaced.
            write_summary(job, everything, failures)
            raise
        entries = {entry["name"]: entry for entry in write_summary(job, everything, failures)}

    done = {task.name: task for task in readable if task.name not in failures}
    summary = RunSummary(
        images=len(tasks),
        cells={name: entries[name]["cells"] for name in done},
        linked={name: axes for name in done if (axes := entries[name].get("linked"))},
        failures=failures,
        flags={name: entries[name]["flags"] for name in done if entries[name]["flags"]},
        replaced=[name for name in done if name in outdated],
        passed_over=listing.passed_over | unmatched,
        scores=_scores(job, done, truths, failures, progress.stage(0.99, 1)) if truths else None,
        report=results.folder / REPORT_FILE,
    )
    log_closing_messages(summary, entries)
    progress.report(1)
    return summary


def _outcomes(
    job: Job,
    tasks: Sequence[Task],
    model: Model | None,
    scheduler: str | None,
    progress: Progress,
) -> Iterator[tuple[Task, str | None]]:
    """Yield each task that was not finished earlier, with the reason if it failed."""
    yield from ((task, task.error) for task in tasks if task.error)
    readable = [task for task in tasks if not task.error]
    to_do = [left for task in readable if (left := unfinished(job, task))]
    if len(to_do) < len(readable):
        logger.info(
            "Images that an earlier run finished, whose results are kept: %d.",
            len(readable) - len(to_do),
        )
    _say_rescaling(job, to_do)
    if to_do and scheduler:
        yield from segment_on_cluster(scheduler, job, to_do, progress)
    elif to_do:
        # A new stage starts here, so that loading the model does not skew the time estimate.
        yield from segment_here(model or load(job.model), job, to_do, progress.stage(0, 1))


def _say_rescaling(job: Job, tasks: Sequence[Task]) -> None:
    record = ModelRecord.read(job.model)
    rescaled = [task for task in tasks if task.chosen.scale not in (None, record.scale)]
    if rescaled and not job.options.diameter:
        message = (
            "Images rescaled by their pixel size: %d, such as %s, where cells should be %.0f px"
            " across."
        )
        diameter = record.diameter_at(rescaled[0].chosen.scale or 1)
        logger.info(message, len(rescaled), rescaled[0].name, diameter)


def _scores(
    job: Job,
    done: Mapping[str, Task],
    truths: Mapping[Path, Path],
    failures: dict[str, str],
    progress: Progress,
) -> dict[str, Any] | None:
    """Score the finished images, and add those that cannot be scored to `failures`."""
    scores = {}
    for name, task in progress.over(done.items()):
        labels = job.results.paths(name, ["masks"])["masks"]
        try:
            scores[name] = score_files(labels, truths[task.as_own_file])
        except InputError as error:
            logger.error("Error: %s", error)
            failures[name] = str(error)
    return summarise(scores) if scores else None
