import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keras_w3.cli.evaluate import choose_format, score_formats
from keras_w3.cli.options import diameter_option, model_option, reading_options
from keras_w3.errors import UsageError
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
    from keras_w3.inference.folder_run import run_folder
    from keras_w3.inference.plan import Job
    from keras_w3.inference.summary import PAGE_FILE
    from keras_w3.io.model_folder import find_version
    from keras_w3.metrics.evaluation import summarise

    extras, format_scores = _parse_extras(save), choose_format(as_json, as_csv)
    part = _parse_shard(shard)
    if (as_json or as_csv) and not truth:
        raise UsageError("--json and --csv print scores. Give --truth too.")
    job = Job.using(find_version(model), output, Segmenting(**options), channel, axes, extras)
    try:
        run = run_folder(job, inputs, partial(_work, job, scheduler), part, overwrite, truth)
    except KeyboardInterrupt:
        click.echo(
            "\nInterrupted. Finished images are kept. Repeat the command to go on.", err=True
        )
        raise
    summary = f"{run.cells} cells in {run.done} of {run.given} images. See {output / PAGE_FILE}"
    click.echo(summary, err=bool(truth))
    if run.scores:
        click.echo(format_scores(summarise(run.scores)))
    sys.exit(1 if (len(run.scores) if truth else run.done) < run.given else 0)


def _work(job: "Job", scheduler: str | None, tasks: Sequence["Task"]) -> Iterator["Outcome"]:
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
