"""One run of `segment`, or one shard of it: from checking the folder to its summary and scores."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_w3.errors import InputError
from keras_w3.inference.pipeline import Outcome
from keras_w3.inference.plan import Job, Task, plan, unfinished
from keras_w3.inference.summary import check_joined_table, write_summary
from keras_w3.io.listing import find_images
from keras_w3.io.model_folder import ModelRecord
from keras_w3.io.pairing import find_truth
from keras_w3.metrics.evaluation import score_files
from keras_w3.metrics.panoptic import Scores

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FolderRun:
    """How many images were `given` and are `done`, their `cells`, and `scores` given a truth."""

    given: int
    done: int
    cells: int
    scores: dict[str, Scores]


def run_folder(
    job: Job,
    inputs: Sequence[Path],
    work: Callable[[Sequence[Task]], Iterator[Outcome]],
    shard: tuple[int, int],
    overwrite: bool,
    truth: Path | None,
) -> FolderRun:
    """`work` is called only if something is left to do. `shard` is I and N, with I from 0."""
    everything, (turn, shards) = plan(job, find_images(inputs)), shard
    tasks = [task for task in everything if task.turn % shards == turn]
    sound = [task for task in tasks if not task.error]
    files = [task.as_own_file for task in everything if not task.error]
    truths = find_truth(files, truth) if truth else {}
    origins = {task.name: (task.path, task.stamp) for task in sound}
    job.results.check(origins, list(truths.values()), overwrite)
    if not overwrite:
        check_joined_table(job.results)

    failures = {task.name: task.error for task in tasks if task.error}
    for error in failures.values():
        logger.error("Error: %s", error)
    to_do = [left for task in sound if (left := unfinished(job, task))]
    if len(to_do) < len(sound):
        logger.info("Images finished earlier, and kept: %d.", len(sound) - len(to_do))
    _say_rescaling(job, to_do)
    for task, failure in work(to_do) if to_do else ():
        if failure:
            logger.error("Error: %s", failure)
            failures[task.name] = failure

    if outdated := [name for name in failures if job.results.receipt(name)]:
        message = "Images that failed, but have results of an earlier run in %s: %d, such as %s."
        logger.warning(message, job.results.folder, len(outdated), outdated[0])

    done = {task.name: task for task in sound if task.name not in failures}
    entries = write_summary(job, everything, failures)
    cells = sum(entry.get("cells", 0) for entry in entries if entry["name"] in done)
    scores = dict(_scores(job, done, truths)) if truth else {}
    return FolderRun(len(tasks), len(done), cells, scores)


def _say_rescaling(job: Job, tasks: Sequence[Task]) -> None:
    record = ModelRecord.read(job.model)
    rescaled = [task for task in tasks if task.scale != record.scale]
    if rescaled and not job.options.diameter:
        diameter = record.cell_diameter * record.scale / rescaled[0].scale
        message = "Images rescaled by their pixel size: %d, such as %s, for cells %.0f px across."
        logger.info(message, len(rescaled), rescaled[0].name, diameter)


def _scores(
    job: Job, done: Mapping[str, Task], truths: Mapping[Path, Path]
) -> Iterator[tuple[str, Scores]]:
    for name, task in done.items():
        labels = job.results.paths(name, ["masks"])["masks"]
        try:
            yield name, score_files(labels, truths[task.as_own_file])
        except InputError as error:
            logger.error("Error: %s", error)
