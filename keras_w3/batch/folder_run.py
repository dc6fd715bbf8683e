"""`segment`: from image files and folders to a folder of results."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_w3.arguments import Channels, PathLike, as_flag, as_path, as_paths
from keras_w3.batch.cluster import segment_on_cluster
from keras_w3.batch.job import Job, as_shard
from keras_w3.batch.pipeline import segment_here
from keras_w3.batch.plan import Task, plan, unfinished
from keras_w3.batch.summary import check_joined_table, write_summary
from keras_w3.errors import InputError
from keras_w3.inference.loading import load
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.layout.listing import find_images
from keras_w3.io.layout.pairing import find_truth
from keras_w3.io.layout.suffixes import REPORT_FILE
from keras_w3.metrics.evaluation import score_files, summarise
from keras_w3.models.folder import find_version
from keras_w3.models.record import ModelRecord
from keras_w3.progress import Progress, ProgressListener
from keras_w3.settings import DEFAULT_EXTRA_OUTPUTS, DEFAULT_METHOD, RESULTS_FOLDER, SegmentOptions

if TYPE_CHECKING:
    from keras_w3.inference.model import Model

logger = logging.getLogger(__name__)

MAX_NAMED_FILES = 3


@dataclass(frozen=True)
class RunSummary:
    """What `segment` did. Images are known by the names that their result files begin with.

    Attributes
    ----------
    images : int
        The number of images that were found, or that fell to this shard.
    cells : dict of str to int
        The number of cells in each finished image, including those of an earlier run.
    failures : dict of str to str
        Why each of the other images could not be segmented or scored.
    passed_over : dict of pathlib.Path to str
        Why each other file in the input folders was not taken for an image.
    scores : dict or None
        What `evaluate` returns, if `truth` was given.
    report : pathlib.Path
        The page that shows all results.
    """

    images: int
    cells: dict[str, int]
    failures: dict[str, str]
    passed_over: dict[Path, str]
    scores: dict[str, Any] | None
    report: Path

    def __str__(self) -> str:
        total = sum(self.cells.values())
        return f"{total} cells in {len(self.cells)} of {self.images} images. See {self.report}"


def segment(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike = RESULTS_FOLDER,
    model: "PathLike | Model | None" = None,
    *,
    channel: Channels | None = None,
    axes: str | None = None,
    diameter: float | None = None,
    save: str | Collection[str] = DEFAULT_EXTRA_OUTPUTS,
    method: str = DEFAULT_METHOD,
    flips: bool = False,
    tile: int | None = None,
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
    channel : str, int or list of them, optional
        The channels to segment, by name or by number from 1.
    axes : str, optional
        The axes of files that do not state them, such as "ZYX".
    diameter, method, flips, tile
        As for `Model.segment`.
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
    loaded: Any = model if hasattr(model, "signatures") else None
    version = (
        loaded.path if loaded else find_version(None if model is None else as_path("model", model))
    )
    options = SegmentOptions(method, diameter, flips, tile)
    job = Job.given(version, output, options, ReadOptions.given(channel, axes), save)
    index, shards = as_shard(shard)
    listing = find_images(as_paths("inputs", inputs))
    everything = plan(job, listing.images, progress)
    tasks = [task for task in everything if task.index % shards == index]
    readable = [task for task in tasks if not task.error]
    files = [task.as_own_file for task in everything if not task.error]
    truths = {} if truth is None else find_truth(files, as_path("truth", truth))
    origins = {task.name: (task.path, task.fingerprint) for task in readable}
    job.results.check(origins, list(truths.values()), overwrite)
    if not overwrite:
        check_joined_table(job.results)

    failures: dict[str, str] = {}
    for task, failure in _outcomes(job, tasks, loaded, scheduler, progress.stage(0, 0.99)):
        if failure:
            logger.error("Error: %s", failure)
            failures[task.name] = failure
    if outdated := [name for name in failures if job.results.manifest(name)]:
        message = "Images that failed, but have results of an earlier run in %s: %d, such as %s."
        logger.warning(message, job.results.folder, len(outdated), outdated[0])

    done = {task.name: task for task in readable if task.name not in failures}
    entries = write_summary(job, everything, failures)
    cells = {entry["name"]: entry.get("cells", 0) for entry in entries if entry["name"] in done}
    scores = _scores(job, done, truths, failures, progress.stage(0.99, 1)) if truths else None
    _say_passed_over(listing.passed_over)
    progress.report(1)
    report = job.results.folder / REPORT_FILE
    return RunSummary(len(tasks), cells, failures, listing.passed_over, scores, report)


def _outcomes(
    job: Job,
    tasks: Sequence[Task],
    model: "Model | None",
    scheduler: str | None,
    progress: Progress,
) -> Iterator[tuple[Task, str | None]]:
    """Yield each task that was not finished earlier, with the reason if it failed."""
    yield from ((task, task.error) for task in tasks if task.error)
    readable = [task for task in tasks if not task.error]
    to_do = [left for task in readable if (left := unfinished(job, task))]
    if len(to_do) < len(readable):
        logger.info("Images finished earlier, and kept: %d.", len(readable) - len(to_do))
    _say_rescaling(job, to_do)
    if to_do and scheduler:
        yield from segment_on_cluster(scheduler, job, to_do, progress)
    elif to_do:
        # A new stage, so that loading the model does not count towards the pace.
        yield from segment_here(model or load(job.model), job, to_do, progress.stage(0, 1))


def _say_rescaling(job: Job, tasks: Sequence[Task]) -> None:
    record = ModelRecord.read(job.model)
    rescaled = [task for task in tasks if task.scale != record.scale]
    if rescaled and not job.options.diameter:
        message = "Images rescaled by their pixel size: %d, such as %s, for cells %.0f px across."
        diameter = record.diameter_at(rescaled[0].scale)
        logger.info(message, len(rescaled), rescaled[0].name, diameter)


def _say_passed_over(reasons: Mapping[Path, str]) -> None:
    files = defaultdict(list)
    for path, reason in reasons.items():
        files[reason].append(str(path))
    for reason, paths in files.items():
        others = len(paths) - MAX_NAMED_FILES
        names = ", ".join(paths[:MAX_NAMED_FILES]) + (f" and {others} more" if others > 0 else "")
        logger.info("Passed over, as %s: %s", reason, names)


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
