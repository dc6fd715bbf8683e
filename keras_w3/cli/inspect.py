import sys
from pathlib import Path

import click

from keras_w3.cli.options import reading_options
from keras_w3.settings import INSPECTION_FOLDER


@click.command(context_settings={"show_default": True})
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=INSPECTION_FOLDER,
    help="Folder for the pictures.",
)
@reading_options
def inspect(data: Path, output: Path, channel: str | None, axes: str | None) -> None:
    """Check annotated images before training.

    Lists the pairs in DATA, their cells and what looks odd, and draws each image with its classes
    and weight map.
    """
    from tqdm import tqdm

    from keras_w3.inspection.pictures import write_pictures
    from keras_w3.inspection.report import describe
    from keras_w3.inspection.survey import survey_folder
    from keras_w3.io.atomic import require_folder_or_nothing
    from keras_w3.io.channels import Reading

    require_folder_or_nothing(output, "pictures")
    survey = survey_folder(data, Reading(channel, axes))
    if survey.fields:
        click.echo(describe(survey))
    if len(survey.areas):
        pictures = write_pictures(survey, output)
        drawn = list(tqdm(pictures, total=len(survey.fields), disable=None, leave=False))
        click.echo(f"Pictures: {len(drawn)}, in {output}")
    for error in survey.errors:
        click.echo(f"Error: {error}", err=True)
    sys.exit(1 if survey.errors else 0)
