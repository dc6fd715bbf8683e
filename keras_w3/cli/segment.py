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
    help="The folder for the results.",
)
@pattern_option
@channel_and_axes_options
@click.option(
    "--nuclei",
    metavar="C",
    help="The channel of a nuclear stain. One cell is grown from each nucleus, in the cell stain"
    " that --channel names.",
)
@click.option(
    "--expand",
    type=float,
    metavar="PX",
    help="Add a ring of this many pixels around each nucleus, which stands in for the cytoplasm if"
    " you have no cell stain.",
)
@diameter_option
@click.option(
    "--sensitivity",
    default=0.0,
    metavar="S",
    help="A value above 0 adds fainter cells, and one below 0 drops the least certain cells. The"
    f" range is -{MAX_SENSITIVITY:g} to {MAX_SENSITIVITY:g}.",
)
@click.option(
    "--min-area", type=float, metavar="A", help="Drop cells whose area is below this many pixels."
)
@click.option(
    "--max-area", type=float, metavar="A", help="Drop cells whose area is above this many pixels."
)
@click.option("--drop-edge", is_flag=True, help="Drop cells that touch the image's edge.")
@click.option(
    "--link",
    default=DEFAULT_LINK,
    metavar="|".join(LINKS),
    help="The axes along which a cell keeps its label: z makes 3D objects, and t tracks cells over"
    " time. With none, each plane is treated as a separate image.",
)
@click.option(
    "--z-step",
    type=float,
    metavar="UM",
    help="The distance between the planes of a stack, in µm. By default, it is read from the file.",
)
@click.option(
    "--save",
    default=",".join(DEFAULT_EXTRA_OUTPUTS),
    help="What to write besides the label image, with commas between: any of"
    f" {', '.join(EXTRA_OUTPUTS)}, or all, or none.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default=DEFAULT_METHOD,
    help="How the network's output is divided into cells.",
)
@click.option(
    "--flips",
    is_flag=True,
    help="Average the predictions for 8 mirrored and rotated copies of each image. This is"
    " slightly more accurate, but the network runs 8 times.",
)
@click.option(
    "--tile",
    type=int,
    metavar="PX",
    help="Process large images in tiles of this side, in pixels. Smaller tiles take less memory"
    f" and more time.  [default: {TILE}]",
)
@click.option(
    "--shard",
    metavar="I/N",
    help="Divide the images into N parts and segment only part I, for a job array on a cluster.",
)
@click.option(
    "--scheduler", metavar="ADDRESS", help="Send the images to the workers of this dask scheduler."
)
@click.option(
    "--precision",
    type=click.Choice(SEGMENT_PRECISIONS),
    default=AUTO,
    help="With auto, a CPU runs the network in 8 bits, which is usually faster and nearly as"
    " accurate. float32 gives the very labels that TF Serving gives.",
)
@click.option(
    "--overwrite",
    is_flag=True,
    help="Overwrite results that were edited, came from another image or channel, or hold nuclei"
    " that this run would not find.",
)
@click.option(
    "--truth",
    type=click.Path(path_type=Path),
    help="Also score the results against the annotations in this folder, as evaluate does.",
)
@score_formats
def segment(
    inputs: tuple[Path, ...], truth: Path | None, as_json: bool, as_csv: bool, **options: Any
) -> None:
    """Find and measure the cells in images.

    INPUTS are image files or folders, which are searched with their subfolders. For each image, the
    output folder gets a label image, in which 0 is background and each cell has its own number. By
    default it also gets a picture of the outlines and a table of the cells. Open w3_report.html
    there to check the results.

    If a run is interrupted, repeat the command to carry on where it stopped.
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
