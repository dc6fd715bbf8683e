from pathlib import Path
from typing import Any

import click

import keras_w3
from keras_w3.cli.options import channel_and_axes_options, pattern_option
from keras_w3.cli.terminal import progress_bar
from keras_w3.settings import (
    DEFAULT_MINUTES,
    FINE_TUNING_RATE,
    LOSSES,
    PRECISIONS,
    RECIPES,
    SCRATCH,
    Settings,
)


# Options default to None, so that a resumed fit can tell which were given.
@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="The folder for the model. Each fit adds a numbered version to it.",
)
@click.option(
    "--minutes", type=float, help=f"How many minutes to train for.  [default: {DEFAULT_MINUTES:g}]"
)
@click.option(
    "--steps",
    type=int,
    help="Train for this many steps instead of --minutes. On a CPU, the result is then repeatable.",
)
@click.option(
    "--seed",
    type=int,
    help="The random seed for the validation split, the initial weights and the training crops. "
    f" [default: {Settings.seed}]",
)
@click.option(
    "--val",
    type=click.Path(path_type=Path),
    help="Validate on this annotated folder, instead of on a part of DATA.",
)
@click.option(
    "--from",
    "start",
    metavar=f"MODEL|{SCRATCH}",
    help="Fine-tune MODEL, or start from random weights with scratch.  [default: the shipped model"
    " for one channel or RGB, and otherwise scratch]",
)
@click.option(
    "--complete",
    is_flag=True,
    default=None,
    help="Use this if every cell is outlined. Everything else, such as debris, is then learnt as"
    " background.",
)
@channel_and_axes_options
@pattern_option
@click.option("--resume", is_flag=True, help="Carry on with an interrupted fit.")
@click.option(
    "--recipe",
    type=click.Choice(RECIPES),
    help="With paper, use the network and training of Guerrero-Peña et al. 2019, which is very"
    " slow on a CPU.",
)
@click.option(
    "--loss",
    type=click.Choice(LOSSES),
    help="The loss function. w3 is the Triplex weight map, and the others are baselines to compare"
    f" it with.  [default: {Settings.loss}]",
)
@click.option(
    "--learning-rate",
    type=float,
    help=f"The peak learning rate.  [default: {FINE_TUNING_RATE}, or {Settings().learning_rate}"
    " from scratch]",
)
@click.option(
    "--batch-size",
    type=int,
    help=f"The number of image crops in each step.  [default: {Settings().batch_size}]",
)
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    help=f"The number format to train in.  [default: {Settings.precision}]",
)
@click.option(
    "--beta",
    type=float,
    help="How far from a cell the background gets extra weight in the loss, in pixels after"
    " rescaling.",
)
@click.option(
    "--sigma",
    type=float,
    help="How far into a cell its contour's extra weight reaches, in pixels after rescaling.",
)
@click.option(
    "--k",
    type=int,
    help=f"Cells count as touching if they are within this many pixels.  [default: {Settings.k}]",
)
def fit(data: Path, output: Path, **options: Any) -> None:
    """Train a model on images in which you have outlined cells.

    DATA is a folder of images with their annotations. Beside x.tif, save Fiji's ROIs as x.zip,
    QuPath's objects as x.geojson, or a label image as x_masks.tif. Subfolders images/ and masks/
    with the same file names work too. You need not outline every cell.

    In a label image, each positive value is one cell, and negative values mark areas to ignore.
    """
    from keras_w3.models.folder import CHECKPOINT_FILE
    from keras_w3.models.record import ModelRecord

    try:
        with progress_bar() as show:
            version = keras_w3.fit(data, output, on_progress=show, **options)
    except KeyboardInterrupt:
        if (output / CHECKPOINT_FILE).exists():
            click.echo("Interrupted. To carry on, repeat the command with --resume.", err=True)
        raise
    record = ModelRecord.read(version)
    if not record.settings["complete"]:
        share = record.training["annotated_share"]
        click.echo(
            f"About {share:.0%} of the cells seem to be annotated, outside any ignored areas."
        )
    click.echo(f"Wrote {version}: {record.validation_summary}")
    click.echo(f"Look at {version / 'validation.png'} and {version / 'training.png'}")
