from pathlib import Path
from typing import Any

import click

import keras_w3
from keras_w3.cli.options import channel_and_axes_options
from keras_w3.cli.terminal import progress_bar


@click.command(short_help="Package a model for other programs, or make an ensemble.")
@click.argument("models", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="The new model's folder, or the package's zip file.",
)
@click.option(
    "--format",
    metavar="savedmodel|bioimageio",
    help="Write a model folder or a bioimage.io package. By default, an output that ends in .zip"
    " is a package.",
)
@click.option(
    "--val",
    type=click.Path(path_type=Path),
    help="Tune the model's thresholds on the annotated images in this folder.",
)
@click.option("--complete", is_flag=True, help="Use this if every cell in --val is outlined.")
@channel_and_axes_options
@click.option(
    "--author",
    "authors",
    multiple=True,
    metavar="NAME",
    help="The author to name in the package. Repeat the option for each person.",
)
@click.option("--license", metavar="ID", help="The package's licence, such as CC-BY-4.0.")
@click.option("--description", help="A sentence on the cells and images that the package is for.")
@click.option("--rgb", is_flag=True, help="Make the package take RGB images instead of grey ones.")
@click.option("--overwrite", is_flag=True, help="Replace the package if it exists.")
def export(models: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Package a model for other programs, or combine several models into an ensemble.

    With "-o NAME.zip", the model becomes a bioimage.io package, which runs without keras-w3. With
    "-o FOLDER", it is rebuilt from its weights and saved as a new version in that folder.

    If you give several MODELS, they are combined into an ensemble, which is one model that averages
    their predictions. If you give none, the shipped model is exported.
    """
    from keras_w3.models.record import ModelRecord

    with progress_bar() as show:
        written = keras_w3.export(models or None, output, on_progress=show, **options)
    is_tuned = options["val"] and written.is_dir()
    scores = f": {ModelRecord.read(written).validation_summary}" if is_tuned else ""
    click.echo(f"Wrote {written}{'' if models else ' from the shipped model'}{scores}")
