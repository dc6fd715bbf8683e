import logging
import sys
from pathlib import Path

import click

from keras_w3.cli.options import diameter_option, model_option, reading_options
from keras_w3.errors import InputError
from keras_w3.settings import DEFAULT_PLACES, SUGGESTIONS_FOLDER
from keras_w3.startup import start_tensorflow

logger = logging.getLogger(__name__)


@click.command(context_settings={"show_default": True})
@click.argument("data", type=click.Path(path_type=Path))
@model_option
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=SUGGESTIONS_FOLDER,
    help="Folder for the suggestions.",
)
@click.option(
    "--places", type=click.IntRange(1), default=DEFAULT_PLACES, help="How many, over all images."
)
@diameter_option
@reading_options
@click.option("--overwrite", is_flag=True, help="Replace the suggestions that are in the folder.")
def suggest(
    data: Path,
    model: Path | None,
    output: Path,
    places: int,
    diameter: float | None,
    channel: str | None,
    axes: str | None,
    overwrite: bool,
) -> None:
    """Say what to annotate next.

    Ranks the places in DATA where the model is least sure, and the cells that its annotations seem
    to lack, and writes both for Fiji and QuPath. Images need no annotation yet.
    """
    from tqdm import tqdm

    import keras_w3
    from keras_w3.io.channels import Reading
    from keras_w3.io.model_folder import find_version
    from keras_w3.io.outlines import Role
    from keras_w3.io.pairing import pair_where_annotated
    from keras_w3.suggestion.files import TABLE_FILE, check_folder, write_suggestions
    from keras_w3.suggestion.ranking import rank, review

    pairs, version = pair_where_annotated(data), find_version(model)
    check_folder(output, overwrite)
    start_tensorflow()
    loaded, reviews = keras_w3.load(version), []
    for image, annotation in tqdm(pairs.items(), unit="image", disable=None, leave=False):
        try:
            reviews.append(
                review(loaded, image, annotation, places, diameter, Reading(channel, axes))
            )
        except InputError as error:
            logger.error("Error: %s", error)
    suggestions = rank(reviews, places)
    if reviews:
        write_suggestions(output, suggestions, pairs)
        best = [each for each in suggestions if each.outline.role is Role.PLACE]
        for each in best:
            x, y = each.outline.rings[0][0]
            click.echo(f"{each.outline.name:<9} {each.image.name} at x {x}, y {y}")
        click.echo(
            f"Places to correct: {len(best)}, with about {sum(each.cells for each in best)} cells."
            f" Cells without an outline: {len(suggestions) - len(best)}. See {output / TABLE_FILE}"
        )
    if suggestions:
        click.echo("Open them together with each image's own outlines, and save all as one file.")
    sys.exit(0 if len(reviews) == len(pairs) else 1)
