from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from keras_w3.errors import UsageError


def score_formats(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--csv", "as_csv", is_flag=True, help="Print all scores as CSV.")(
        command
    )
    return click.option("--json", "as_json", is_flag=True, help="Print all scores as JSON.")(
        command
    )


def choose_format(as_json: bool, as_csv: bool) -> Callable[[dict[str, Any]], str]:
    from keras_w3.metrics import report

    if as_json and as_csv:
        raise UsageError("Give --json or --csv, not both.")
    return report.as_json if as_json else report.as_csv if as_csv else report.as_table


@click.command()
@click.argument("predicted", type=click.Path(path_type=Path))
@click.argument("truth", type=click.Path(path_type=Path))
@click.option(
    "--draw", type=click.Path(path_type=Path), help="Draw each image's mistakes into this folder."
)
@click.option(
    "--partial",
    is_flag=True,
    help="Use this if TRUTH does not outline every cell. Only the scores that do not depend on"
    " false cells are reported.",
)
@score_formats
def evaluate(
    predicted: Path, truth: Path, draw: Path | None, partial: bool, as_json: bool, as_csv: bool
) -> None:
    """Score results against your own annotations.

    PREDICTED holds label images, such as those that segment writes. TRUTH holds label images or
    outlines, such as Fiji's ROIs or QuPath's GeoJSON. Give two folders, whose files are paired by
    name, or two single files. A stack is scored in 3D if each cell in TRUTH keeps its label through
    Z, and otherwise plane by plane.

    The main score is PQ (panoptic quality). It is 1 if every cell is found with its exact outline,
    and falls with each missed cell, false cell and inexact outline. TP counts the cells that were
    found, FP the false cells, and FN the true cells that were not found.
    """
    from keras_w3.metrics import evaluation

    format_scores = choose_format(as_json, as_csv)
    click.echo(format_scores(evaluation.evaluate(predicted, truth, draw, partial)))
