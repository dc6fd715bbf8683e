import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_w3.cli.evaluate import choose_format, score_formats
from keras_w3.cli.options import diameter_option, model_option, reading_options
from keras_w3.errors import InputError, UsageError
from keras_w3.settings import (
    DEFAULT_EXTRA_OUTPUTS,
    DEFAULT_METHOD,
    EXTRA_OUTPUTS,
    METHODS,
    RESULTS_FOLDER,
    TILE,
    Segmenting,
)
from keras_w3.startup import start_tensorflow

if TYPE_CHECKING:
    from keras_w3.inference.pipeline import Outcome
    from keras_w3.inference.plan import Job, Task
    from keras_w3.metrics.panoptic import Scores

logger = logging.getLogger(__name__)


@click.command(context_settings={"show_default": True})
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path))
@model_option
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=RESULTS_FOLDER,
    help="Results folder.",
)
@reading_options
@diameter_option
@click.option(
    "--save",
    default=",".join(DEFAULT_EXTRA_OUTPUTS),
    help=f"What to write besides labels: any of {', '.join(EXTRA_OUTPUTS)}, or all, or none.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default=DEFAULT_METHOD,
    help="How probabilities become cells.",
)
@click.option(
    "--flips", is_flag=True, help="Average over 8 mirrors and turns: a little better, and slower."
)
@click.option(
    "--tile", type=int, metavar="PX", help=f"Tiles smaller than {TILE} px take less memory."
)
@click.option("--shard", metavar="I/N", help="Do only the Ith of N parts, for a job array.")
@click.option("--scheduler", metavar="ADDRESS", help="Use the workers of this dask scheduler.")
@click.option("--overwrite", is_flag=True, help="Replace even edited or other images' results.")
@click.option("--truth", type=click.Path(path_type=Path), help="Score against these masks too.")
@score_formats
def segment(
    inputs: tuple[Path, ...],
    model: Path | None,
    output: Path,
    channel: str | None,
    axes: str | None,
    save: str,
    shard: str | None,
    scheduler: str | None,
    overwrite: bool,
    truth: Path | None,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Find the cells in image files and folders.

    Writes OUTPUT/<name>_w3_masks.tif for each image: 0 is background, and each cell has a number.
    Repeating an interrupted command carries on where it stopped.
    """
    from keras_w3.inference.plan import Job, plan, unfinished
    from keras_w3.inference.summary import PAGE_FILE, check_joined_table, write_summary
    from keras_w3.io.listing import find_images
    from keras_w3.io.model_folder import find_version
    from keras_w3.io.pairing import find_truth
    from keras_w3.metrics.evaluation import summarise

    extras, format_scores = _parse_extras(save), choose_format(as_json, as_csv)
    turn, shards = _parse_shard(shard)
    if (as_json or as_csv) and not truth:
        raise UsageError("--json and --csv print scores. Give --truth too.")
    job = Job.using(find_version(model), output, Segmenting(**options), channel, axes, extras)
    everything = plan(job, find_images(inputs))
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
    for task, failure in _work(job, to_do, scheduler) if to_do else ():
        if failure:
            logger.error("Error: %s", failure)
            failures[task.name] = failure

    if outdated := [name for name in failures if job.results.receipt(name)]:
        message = "Images that failed, but have results of an earlier run in %s: %d, such as %s."
        logger.warning(message, output, len(outdated), outdated[0])

    done = {task.name: task for task in sound if task.name not in failures}
    entries = write_summary(job, everything, failures)
    cells = sum(entry.get("cells", 0) for entry in entries if entry["name"] in done)
    summary = f"{cells} cells in {len(done)} of {len(tasks)} images. See {output / PAGE_FILE}"
    click.echo(summary, err=bool(truth))
    scores = dict(_scores(job, done, truths)) if truth else {}
    if scores:
        click.echo(format_scores(summarise(scores)))
    sys.exit(1 if failures or (truth and len(scores) < len(done)) else 0)


def _work(job: "Job", tasks: Sequence["Task"], scheduler: str | None) -> Iterator["Outcome"]:
    import keras_w3
    from keras_w3.cli.progress import Progress
    from keras_w3.inference.cluster import segment_on_cluster
    from keras_w3.inference.pipeline import segment_here

    if not scheduler:
        start_tensorflow()
        model = keras_w3.load(job.model)
    with closing(Progress(len(tasks), sum(task.pixels for task in tasks))) as progress:
        if scheduler:
            outcomes = segment_on_cluster(scheduler, job, tasks, progress.add_pixels)
        else:
            outcomes = segment_here(model, job, tasks, progress.add_pixels)
        for outcome in outcomes:
            progress.add_image()
            yield outcome


def _say_rescaling(job: "Job", tasks: Sequence["Task"]) -> None:
    from keras_w3.io.model_folder import ModelRecord

    record = ModelRecord.read(job.model)
    rescaled = [task for task in tasks if task.scale != record.scale]
    if rescaled and not job.options.diameter:
        diameter = record.cell_diameter * record.scale / rescaled[0].scale
        message = "Images rescaled by their pixel size: %d, such as %s, for cells %.0f px across."
        logger.info(message, len(rescaled), rescaled[0].name, diameter)


def _scores(
    job: "Job", done: Mapping[str, "Task"], truths: Mapping[Path, Path]
) -> Iterator[tuple[str, "Scores"]]:
    from keras_w3.metrics.evaluation import score_files

    for name, task in done.items():
        labels = job.results.paths(name, ["masks"])["masks"]
        try:
            yield name, score_files(labels, truths[task.as_own_file])
        except InputError as error:
            logger.error("Error: %s", error)


def _parse_extras(text: str) -> frozenset[str]:
    extras = frozenset(name.strip() for name in text.split(",")) - {"", "none"}
    if unknown := extras - {*EXTRA_OUTPUTS, "all"}:
        raise UsageError(
            f"--save takes {', '.join(EXTRA_OUTPUTS)}, all or none, not {min(unknown)}."
        )
    return frozenset(EXTRA_OUTPUTS) if "all" in extras else extras


def _parse_shard(text: str | None) -> tuple[int, int]:
    """N is the same as 0, so that arrays may count from 0 or from 1."""
    parts = re.fullmatch(r"(\d+)/(\d+)", text or "1/1")
    if not parts or not int(parts[2]) or int(parts[1]) > int(parts[2]):
        raise UsageError(f"--shard takes I/N, with I from 1 to N or from 0 to N - 1, not {text}.")
    return (int(parts[1]) - 1) % int(parts[2]), int(parts[2])
