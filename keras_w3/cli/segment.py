import sys
from pathlib import Path
from typing import Any

import click

import keras_w3
from keras_w3.cli.evaluate import choose_format, score_formats
from keras_w3.cli.options import (
    channel_and_axes_options,
    diameter_option,
    model_option,
    pattern_option,
)
from keras_w3.cli.terminal import progress_bar
from keras_w3.errors import UsageError
from keras_w3.settings import (
    AUTO,
    DEFAULT_EXTRA_OUTPUTS,
    DEFAULT_LINK,
    DEFAULT_METHOD,
    EXTRA_OUTPUTS,
    LINKS,
    MAX_SENSITIVITY,
    METHODS,
    RESULTS_FOLDER,
    SEGMENT_PRECISIONS,
    TILE,
)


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
@pattern_option
@channel_and_axes_options
@click.option(
    "--nuclei", metavar="C", help="A channel of nuclei. Each nucleus seeds one cell in --channel."
)
@click.option(
    "--expand",
    type=float,
    metavar="PX",
    help="Grow each nucleus by this much, for want of a cell stain.",
)
@diameter_option
@click.option(
    "--sensitivity",
    default=0.0,
    metavar="S",
    help=f"Above 0 finds more cells and below 0 fewer, up to {MAX_SENSITIVITY:g} either way.",
)
@click.option("--min-area", type=float, metavar="A", help="Drop cells of fewer pixels than this.")
@click.option("--max-area", type=float, metavar="A", help="Drop cells of more pixels than this.")
@click.option("--drop-edge", is_flag=True, help="Drop cells that meet the image's edge.")
@click.option(
    "--link",
    default=DEFAULT_LINK,
    metavar="|".join(LINKS),
    help="Give a cell one id through Z, time or both. With none, each plane is on its own.",
)
@click.option(
    "--z-step",
    type=float,
    metavar="UM",
    help="The distance between planes in µm, in place of the file's.",
)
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
@click.option(
    "--precision",
    type=click.Choice(SEGMENT_PRECISIONS),
    default=AUTO,
    help="With auto, a CPU runs the network in 8 bits, which is faster and nearly as accurate."
    " float32 gives the very labels that TF Serving gives.",
)
@click.option("--shard", metavar="I/N", help="Do only the Ith of N parts, for a job array.")
@click.option("--scheduler", metavar="ADDRESS", help="Use the workers of this dask scheduler.")
@click.option(
    "--overwrite",
    is_flag=True,
    help="Overwrite results that were edited or came from another image.",
)
@click.option("--truth", type=click.Path(path_type=Path), help="Score against these masks too.")
@score_formats
def segment(
    inputs: tuple[Path, ...], truth: Path | None, as_json: bool, as_csv: bool, **options: Any
) -> None:
    """Find the cells in image files and folders.

    Writes OUTPUT/<name>_w3_masks.tif for each image: 0 is background, and each cell has a number.
    Repeating an interrupted command carries on where it stopped.
    """
    format_scores = choose_format(as_json, as_csv)
    if (as_json or as_csv) and not truth:
        raise UsageError("--json and --csv print scores. Give --truth too.")
    try:
        with progress_bar() as show:
            summary = keras_w3.segment(inputs, truth=truth, on_progress=show, **options)
    except KeyboardInterrupt:
        click.echo("Interrupted. Finished images are kept. Repeat the command to go on.", err=True)
        raise
    click.echo(summary, err=bool(truth))
    if summary.scores:
        click.echo(format_scores(summary.scores))
    sys.exit(1 if summary.failures else 0)
