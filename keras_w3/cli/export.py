from pathlib import Path
from typing import Any

import click

import keras_w3
from keras_w3.cli.options import channel_and_axes_options
from keras_w3.cli.terminal import progress_bar


@click.command()
@click.argument("models", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The new model's folder."
)
@click.option(
    "--val", type=click.Path(path_type=Path), help="Tune the thresholds on this annotated folder."
)
@click.option("--complete", is_flag=True, help="In --val, every cell is outlined.")
@channel_and_axes_options
def export(models: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Combine MODELS into one SavedModel, or write a single one anew."""
    from keras_w3.models.record import ModelRecord

    with progress_bar() as show:
        version = keras_w3.export(models, output, on_progress=show, **options)
    scores = f": {ModelRecord.read(version).validation_summary}" if options["val"] else ""
    click.echo(f"Wrote {version}{scores}")
