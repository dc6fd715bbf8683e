import sys
from pathlib import Path

import click

from keras_w3.cli.options import (
    channel_and_axes_options,
    diameter_option,
    model_option,
    pattern_option,
)
from keras_w3.cli.terminal import progress_bar
from keras_w3.io.layout.suffixes import SUGGESTIONS_TABLE_FILE
from keras_w3.progress import Progress
from keras_w3.settings import DEFAULT_PLACES, SUGGESTIONS_FOLDER

# Fiji and QuPath can save over annotations of these kinds.
_SAVED = (".zip", ".geojson")


@click.command(context_settings={"show_default": True})
@click.argument("data", type=click.Path(path_type=Path))
@model_option
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=SUGGESTIONS_FOLDER,
    help="The folder for the suggestions.",
)
@click.option(
    "--places",
    type=click.IntRange(1),
    default=DEFAULT_PLACES,
    help="How many places to suggest, in all images together.",
)
@diameter_option
@channel_and_axes_options
@pattern_option
@click.option("--overwrite", is_flag=True, help="Replace earlier suggestions in the output folder.")
def suggest(
    data: Path,
    model: Path | None,
    output: Path,
    places: int,
    diameter: float | str,
    channel: tuple[str, ...] | None,
    axes: str | None,
    pattern: str | None,
    overwrite: bool,
) -> None:
    """Draft outlines for you to correct in Fiji or QuPath.

    The command picks the places in DATA where the model is least sure of its cells. A place is a
    square about four cells wide. For each image with a place, it writes a file that holds the
    squares, the outlines that the model proposes in them, and your own outlines.

    DATA is a folder as fit takes it, but its images need no annotation yet.
    """
    from keras_w3.io.images.channels import ReadOptions
    from keras_w3.io.layout.patterns import as_pattern
    from keras_w3.suggestion.folder_run import suggest_in_folder

    read_options, parts = ReadOptions.given(channel, axes), as_pattern(pattern)
    with progress_bar() as show:
        outcome = suggest_in_folder(
            data, output, model, places, diameter, read_options, parts, overwrite, Progress(show)
        )
    if outcome.places:
        for row in outcome.places:
            where = ", ".join(f"{axis} {row[axis]}" for axis in "xytz" if axis in row)
            click.echo(f"{row['name']:<9} {row['image']} at {where}. Proposals: {row['cells']}")
        click.echo(
            f"Places: {len(outcome.places)}. Proposals to check: {outcome.proposals}, besides any"
            f" cells that the model overlooked. See {output / SUGGESTIONS_TABLE_FILE}\nNext, open"
            " an image in Fiji or QuPath with its zip or GeoJSON file from that folder. The file"
            " holds your own outlines too, so load no others. Correct the cells in each place,"
            " draw one outline called Done around the places that you have finished, and save"
            " everything as the image's annotation."
        )
        if others := [path for path in outcome.annotations if path.suffix.lower() not in _SAVED]:
            click.echo(f"Then move its earlier annotation, such as {others[0]}, out of {data}.")
    elif outcome.places is not None:
        click.echo("There is nothing to suggest: the model finds no cell that is not annotated.")
    sys.exit(1 if outcome.failed else 0)
