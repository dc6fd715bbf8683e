"""Make saved_models/default from public annotated images and drawn ones."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import click
import keras
import numpy as np
import tensorflow as tf

from keras_w3.exporting.tuning import tune
from keras_w3.exporting.validator import Validator
from keras_w3.exporting.version import write_version
from keras_w3.graph.frozen import freeze
from keras_w3.graph.normalisation import normalise
from keras_w3.labels.cells import median_diameter
from keras_w3.metrics.panoptic import pool
from keras_w3.models.outputs import outputs_of
from keras_w3.models.record import ModelRecord
from keras_w3.samples.sample import Sample, load_samples
from keras_w3.samples.split import split
from keras_w3.settings import PRECISIONS, SCRATCH, THRESHOLD_CANDIDATES, Settings
from tools.benchmarks.records import ROOT
from tools.shipped.distil import DISTILLED_FILE, distilled_so_far
from tools.shipped.drawing.fields import KINDS, draw_any_field
from tools.shipped.sources import DRAWN, REAL, write_fields
from tools.shipped.train import finished_rounds, settings_for

HELD_OUT_PIXELS = {"dsb2018": 6e6, "dsb2018-extra": 2e6, "sbsst265": 3e6, "usiigaci": 6.5e6}
HELD_OUT_FIELDS = 8


def prepare(data: Path, work: Path) -> tuple[dict[str, list[Sample]], float]:
    """Write the real training fields. Return what is held out, and the median cell's diameter."""
    rng, held_out, all_labels = np.random.default_rng(0), {}, []
    for name in REAL:
        samples = load_samples(data / name / "train", complete=True)
        training, held_out[name] = split(rng, samples, HELD_OUT_PIXELS[name])
        labels = [sample.labels for sample in training]
        write_fields(work / f"{name}.npz", ([sample.image for sample in training], labels))
        all_labels += labels
    for kind in DRAWN:
        # Training's seeds are single numbers, so it never draws these.
        rng = np.random.default_rng([1, 1])
        fields = (draw_any_field(rng, KINDS[kind]) for _ in range(HELD_OUT_FIELDS))
        held_out[kind] = [
            Sample(kind, normalise(image), labels, np.zeros(labels.shape, bool))
            for image, labels in fields
        ]
    return held_out, median_diameter(all_labels)


def tune_for_all(validators: Mapping[str, Validator], rule: str) -> dict[str, float]:
    """Each source counts by its share. Pooled, the sets of small cells would decide alone."""

    def mean_pq(trial: dict[str, float]) -> float:
        shares = (REAL | DRAWN).items()
        return sum(share * validators[name].scores(rule, trial).pq for name, share in shares)

    return tune(mean_pq, THRESHOLD_CANDIDATES[rule])


def export(
    work: Path, held_out: Mapping[str, list[Sample]], cell_diameter: float, settings: Settings
) -> Path:
    network = keras.saving.load_model(work / DISTILLED_FILE)
    rounds, frozen = finished_rounds(work), freeze(network)
    totals = {key: sum(each[key] for each in rounds) for key in rounds[0]}
    validators = {name: Validator(frozen, samples, 1.0) for name, samples in held_out.items()}
    thresholds = {rule: tune_for_all(validators, rule) for rule in THRESHOLD_CANDIDATES}
    record = ModelRecord(
        settings=asdict(settings),
        thresholds=thresholds,
        cell_diameter=cell_diameter,
        pixel_size=None,
        scale=1.0,
        outputs=list(outputs_of(network.output_shape)),
        channel_names=[""],
        validation={
            rule: pool(each.scores(rule, best) for each in validators.values()).as_dict()
            for rule, best in thresholds.items()
        },
        training={"from": SCRATCH} | totals | distilled_so_far(work),
    )
    # With no validator, whose picture would put training images into the package.
    return write_version(work / "model", frozen, record, network, None)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=2, help="Each has a rise and fall of the learning rate.")
@click.option("--minutes", default=9.5, help="Of each round. This suits a large GPU.")
@click.option(
    "--backend", type=click.Choice(["jax", "tensorflow"]), default="jax", help="Of rounds."
)
@click.option("--distilling-steps", default=20_000)
@click.option("--precision", type=click.Choice(PRECISIONS[1:]), default="mixed_bfloat16")
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
def main(
    data: Path,
    rounds: int,
    minutes: float,
    backend: str,
    distilling_steps: int,
    precision: str,
    results: Path,
) -> None:
    """Train on train/ of four sets in DATA and on drawn fields, and replace the shipped model.

    The rounds and steps that an earlier run finished in --results count towards those asked for.
    """
    # It would take the memory that the training process needs.
    tf.config.set_visible_devices([], "GPU")
    work = results.absolute() / "shipped"
    work.mkdir(parents=True, exist_ok=True)
    held_out, cell_diameter = prepare(data, work)

    def run(step: str, length: float, backend: str) -> None:
        command = [sys.executable, "-m", f"tools.shipped.{step}", str(work), str(length), precision]
        subprocess.run(command, cwd=ROOT, env=os.environ | {"KERAS_BACKEND": backend}, check=True)

    for _ in range(len(finished_rounds(work)), rounds):
        run("train", minutes, backend)
    run("distil", distilling_steps, "tensorflow")
    version = export(work, held_out, cell_diameter, settings_for(rounds * minutes, precision))
    target = ROOT / "saved_models" / "default" / "1"
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(version, target)


if __name__ == "__main__":
    main()
