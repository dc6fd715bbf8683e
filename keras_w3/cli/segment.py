import logging
import sys
from pathlib import Path

import click

from keras_w3.cli.evaluate import choose_format, score_formats
from keras_w3.cli.terminal import start_tensorflow
from keras_w3.errors import UsageError
from keras_w3.settings import (
    DEFAULT_EXTRA_OUTPUTS,
    DEFAULT_METHOD,
    EXTRA_OUTPUTS,
    METHODS,
    RESULTS_FOLDER,
)

logger = logging.getLogger(__name__)

model_option = click.option(
    "-m", "--model", type=click.Path(path_type=Path), help="By default, the shipped nucleus model."
)
diameter_option = click.option(
    "--diameter",
    type=click.FloatRange(1, 10_000),
    metavar="PX",
    help="A typical cell's diameter, if it differs from that in training.",
)


@click.command(context_settings={"show_default": True})
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path))
@model_option
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=RESULTS_FOLDER,
    help="Results folder.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default=DEFAULT_METHOD,
    help="How probabilities become cells.",
)
@diameter_option
@click.option(
    "--flips", is_flag=True, help="Average over 8 mirrors and turns: a little better, and slower."
)
@click.option(
    "--save",
    default=",".join(DEFAULT_EXTRA_OUTPUTS),
    help=f"What to write besides labels: any of {','.join(EXTRA_OUTPUTS)}, or none.",
)
@click.option("--overwrite", is_flag=True, help="Replace even edited or other images' results.")
@click.option("--truth", type=click.Path(path_type=Path), help="Score against these masks too.")
@score_formats
def segment(
    inputs: tuple[Path, ...],
    model: Path | None,
    output: Path,
    method: str,
    diameter: float | None,
    flips: bool,
    save: str,
    overwrite: bool,
    truth: Path | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Find the cells in image files and folders.

    Writes OUTPUT/<name>_w3_masks.tif for each image: 0 is background, and each cell has a number.
    """
    from tqdm import tqdm

    import keras_w3
    from keras_w3.inference.batch import Job, segment_files
    from keras_w3.io.listing import find_images, stem_of
    from keras_w3.io.model_folder import find_version
    from keras_w3.io.pairing import find_truth
    from keras_w3.io.results import ResultFolder
    from keras_w3.metrics.evaluation import summarise

    extras, format_scores = _parse_extras(save), choose_format(as_json, as_csv)
    if (as_json or as_csv) and not truth:
        raise UsageError("--json and --csv print scores. Give --truth too.")
    sources, version = find_images(inputs), find_version(model)
    truths = find_truth(sources, truth) if truth else {}
    results = ResultFolder(output)
    results.check(sources, list(truths.values()), overwrite)

    start_tensorflow()
    job = Job(keras_w3.load(version), results, method, diameter, flips, extras)
    done = []
    outcomes = segment_files(job, sources, truths)
    for outcome in tqdm(outcomes, total=len(sources), unit="image", disable=None, leave=False):
        if outcome.error:
            logger.error("Error: %s", outcome.error)
        else:
            done.append(outcome)

    cells = sum(outcome.cells for outcome in done)
    summary = f"{cells} cells in {len(done)} of {len(sources)} images. Results are in {output}"
    click.echo(summary, err=bool(truth))
    if scores := {stem_of(each.source): each.scores for each in done if each.scores}:
        click.echo(format_scores(summarise(scores)))
    sys.exit(0 if len(done) == len(sources) else 1)


def _parse_extras(text: str) -> set[str]:
    extras = {name.strip() for name in text.split(",")} - {"", "none"}
    if unknown := extras - set(EXTRA_OUTPUTS):
        raise UsageError(f"--save takes {', '.join(EXTRA_OUTPUTS)} or none, not {min(unknown)}.")
    return extras
