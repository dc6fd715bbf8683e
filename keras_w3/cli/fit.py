import sys
from pathlib import Path
from typing import Any

import click

from keras_w3.cli.options import reading_options
from keras_w3.settings import (
    DEFAULT_MINUTES,
    FINE_TUNING_RATE,
    LOSSES,
    PRECISIONS,
    RECIPES,
    SCRATCH,
    Settings,
)
from keras_w3.startup import start_tensorflow


# Options default to None, so that a resumed fit can tell which were given.
@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The model's folder."
)
@click.option("--minutes", type=float, help=f"Train this long.  [default: {DEFAULT_MINUTES:g}]")
@click.option("--steps", type=int, help="Train this many steps instead, for a repeatable result.")
@click.option(
    "--seed", type=int, help=f"For the split, weights and crops.  [default: {Settings.seed}]"
)
@click.option(
    "--val", type=click.Path(path_type=Path), help="Validate on this folder, not on a part of DATA."
)
@click.option(
    "--from",
    "start",
    metavar=f"MODEL|{SCRATCH}",
    help="Fine-tune MODEL, or start from random weights.  [default: the shipped model, for one"
    " channel]",
)
@click.option(
    "--complete",
    is_flag=True,
    default=None,
    help="Every cell is outlined: learn all else, such as debris, as background.",
)
@reading_options
@click.option("--resume", is_flag=True, help="Carry on with an interrupted fit.")
@click.option(
    "--recipe", type=click.Choice(RECIPES), help="paper: its network and optimiser, slow."
)
@click.option("--loss", type=click.Choice(LOSSES), help=f"[default: {Settings.loss}]")
@click.option(
    "--learning-rate",
    type=float,
    help=f"[default: {FINE_TUNING_RATE}, or {Settings.learning_rate} from scratch]",
)
@click.option("--batch-size", type=int, help=f"Crops per step.  [default: {Settings.batch_size}]")
@click.option("--precision", type=click.Choice(PRECISIONS), help=f"[default: {Settings.precision}]")
@click.option("--beta", type=float, help="Weight map: reach into the background, in pixels.")
@click.option("--sigma", type=float, help="Weight map: reach of a contour inwards, in pixels.")
@click.option("--k", type=int, help=f"Cells within k pixels touch.  [default: {Settings.k}]")
def fit(
    data: Path, output: Path, val: Path | None, start: str | None, resume: bool, **options: Any
) -> None:
    """Train a model on annotated images.

    DATA holds images/ and masks/ with the same file names, or x.tif beside x_masks.tif, Fiji's
    x.zip or QuPath's x.geojson. Not every cell needs an outline. In a mask, each positive value is
    one cell, and negative values mark what to ignore.
    """
    from tqdm import tqdm

    import keras_w3
    from keras_w3.io.model_folder import (
        CHECKPOINT_FILE,
        ModelRecord,
        check_can_hold_models,
        find_version,
    )
    from keras_w3.io.pairing import pair_training_folder
    from keras_w3.training.checkpoint import Checkpoint

    # These are checked again by the library, but only after TensorFlow has taken its time to load.
    settings = Settings.from_options(**options)
    for folder in filter(None, (data, val)):
        pair_training_folder(folder).checked()
    check_can_hold_models(output)
    if start not in (None, SCRATCH):
        find_version(start)
    if resume and (output / CHECKPOINT_FILE).exists():
        settings = Settings(**Checkpoint.read(output / CHECKPOINT_FILE).state.settings)

    # oneDNN trains on single crops hundreds of times slower: see graph/frozen.py.
    start_tensorflow(onednn=settings.batch_size > 1)
    layout = "Training {percentage:3.0f}% |{bar}| {desc}"
    with tqdm(total=1, bar_format=layout, disable=None, leave=False, miniters=0) as bar:

        def show(progress: float, seconds_left: float) -> None:
            bar.set_description_str(f"{tqdm.format_interval(seconds_left)} left", refresh=False)
            bar.update(progress - bar.n)

        try:
            version = keras_w3.fit(
                data, output, val=val, start=start, resume=resume, on_progress=show, **options
            )
        except KeyboardInterrupt:
            if (output / CHECKPOINT_FILE).exists():
                bar.write("Interrupted. To carry on, repeat the command with --resume.", sys.stderr)
            raise
    record = ModelRecord.read(version)
    if not record.settings["complete"]:
        share = record.training["annotated_share"]
        click.echo(f"About {share:.0%} of the cells seem to be annotated, ignored areas aside.")
    click.echo(f"Wrote {version}: {record.validation_summary}")
    click.echo(f"Look at {version / 'validation.png'} and {version / 'training.png'}")
