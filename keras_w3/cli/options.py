"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

from keras_w3.settings import AUTO

model_option = click.option(
    "-m",
    "--model",
    type=click.Path(path_type=Path),
    help="The folder of a model that you trained. By default, the shipped model is used.",
)
diameter_option = click.option(
    "--diameter",
    type=lambda text: text if text == AUTO else click.FloatRange(1, 10_000)(text),
    default=AUTO,
    metavar=f"PX|{AUTO}",
    help="The diameter of a typical cell, in pixels. With auto, the shipped model estimates it for"
    " each image. A model that you trained expects cells as large as those it learnt from, and"
    " allows for another pixel size if the files state it.",
)
pattern_option = click.option(
    "--pattern",
    metavar="PATTERN",
    help='What the parts of the file names mean, as in "{well}_w{c}.tif". Files that differ only'
    " in {c}, {z} and {t} are joined as the channels, planes and time points of one image.",
)


def channel_and_axes_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--axes",
        help="The order of the axes in files that do not state it, such as ZYX, TYX or CYX. Z is"
        " depth, T is time and C is channels.",
    )(command)
    return click.option(
        "--channel",
        multiple=True,
        callback=lambda _, __, words: words or None,
        metavar="C",
        help="The channel to use, by its name or by its number counted from 1. For a model of"
        " several channels, put commas between them.",
    )(command)
