import logging
import sys
from pathlib import Path

import click

from keras_w3.cli.options import channel_and_axes_options, pattern_option
from keras_w3.cli.terminal import progress_bar
from keras_w3.progress import Progress
from keras_w3.settings import INSPECTION_FOLDER

logger = logging.getLogger(__name__)


@click.command(context_settings={"show_default": True})
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=INSPECTION_FOLDER,
    help="The folder for the pictures.",
)
@channel_and_axes_options
@pattern_option
def inspect(
    data: Path, output: Path, channel: tuple[str, ...] | None, axes: str | None, pattern: str | None
) -> None:
    """Check annotated images before training.

    DATA is a folder as fit takes it. The command lists each image with its annotation and number
    of cells, and points out likely mistakes. It also draws what the network would learn from each
    image.
    """
    from keras_w3.inspection.pictures import write_pictures
    from keras_w3.inspection.report import describe
    from keras_w3.inspection.survey import survey_folder
    from keras_w3.io.atomic import require_folder_or_nothing
    from keras_w3.io.images.channels import ReadOptions
    from keras_w3.io.layout.patterns import as_pattern

    require_folder_or_nothing(output, "pictures")
    read_options = ReadOptions.given(channel, axes)
    with progress_bar() as show:
        survey = survey_folder(data, read_options, Progress(show), as_pattern(pattern))
    if survey.fields:
        click.echo(describe(survey))
    if len(survey.areas):
        with progress_bar() as show:
            write_pictures(survey, output, Progress(show))
        click.echo(f"Pictures written to {output}: {len(survey.fields)}")
    for error in survey.errors:
        logger.error("Error: %s", error)
    sys.exit(1 if survey.errors else 0)
