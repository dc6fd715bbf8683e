"""Make saved_models/default: prepare the images, then run `tools.shipped.train`, then export."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import click
import keras
import numpy as np

from keras_w3.exporting.eight_bits import eight_bit_copy, eight_bit_cost
from keras_w3.exporting.tuning import tune
from keras_w3.exporting.validator import Validator
from keras_w3.exporting.version import write_version
from keras_w3.graph.frozen import freeze
from keras_w3.graph.normalisation import normalise
from keras_w3.metrics.panoptic import pool
from keras_w3.models.folder import NETWORK_FILE, find_version
from keras_w3.models.outputs import outputs_of
from keras_w3.models.record import ModelRecord
from keras_w3.samples.sample import Sample
from keras_w3.samples.split import limit_pixels
from keras_w3.settings import DEFAULT_METHOD, THRESHOLD_CANDIDATES
from tools.benchmarks.records import ROOT
from tools.shipped.drawing.fields import draw_field_of
from tools.shipped.prepare import pack, split_real_sets
from tools.shipped.sources import DRAWN, REAL
from tools.shipped.train import ROUNDS_FILE, finished_rounds

SHIPPED = ROOT / "saved_models" / "default"
HELD_OUT_FIELDS = 8
# Of each source, which bounds the time that tuning takes.
TUNING_PIXELS = 2.5e6
CALIBRATION_CROPS = 256
# Several sources hold out only a few cells, so their mean PQ varies by about this much by chance.
MEAN_PQ_ERROR = 0.002

data_argument = click.argument("data", type=click.Path(exists=True, path_type=Path))
work_argument = click.argument("work", type=click.Path(path_type=Path))


def held_out_samples(data: Path) -> dict[str, list[Sample]]:
    """Return the raw images of each source that no round has trained on."""
    held_out = {name: part for name, (_, part) in split_real_sets(data).items()}
    # The cytoplasm alone, as a user would choose it.
    held_out["cell_painting"] = [
        replace(sample, image=sample.image[..., :1]) for sample in held_out["cell_painting"]
    ]
    for kind in DRAWN.keys() - {"blank"}:
        # No round has the seed 0.
        rng = np.random.default_rng(0)
        fields = (draw_field_of(rng, kind) for _ in range(HELD_OUT_FIELDS))
        held_out[kind] = [
            Sample(kind, np.atleast_3d(image), labels, np.zeros(labels.shape, bool))
            for image, labels, _ in fields
        ]
    return held_out


def tune_for_all(
    validators: Mapping[str, Validator], rule: str, present: Mapping[str, float]
) -> dict[str, float]:
    """Move the `present` thresholds where that clearly raises the sources' mean PQ.

    Each source counts by the root of its share. Pooled, the sets of small cells would decide.
    """
    weights = {name: (REAL | DRAWN)[name] ** 0.5 for name in validators}

    def mean_pq(trial: dict[str, float]) -> float:
        return sum(weights[name] * validators[name].pq(rule, trial) for name in weights)

    values = THRESHOLD_CANDIDATES[rule]
    candidates = {name: (start, values[name][1]) for name, start in present.items()}
    return tune(mean_pq, candidates, 1, lambda *_: MEAN_PQ_ERROR * sum(weights.values()))


@click.group(context_settings={"show_default": True})
def main() -> None:
    """DATA holds the public sets, and WORK the files that these steps hand on."""


@main.command("prepare")
@data_argument
@work_argument
def prepare_round(data: Path, work: Path) -> None:
    """Pack the images, for a round that carries on from WORK's or else the shipped weights."""
    work.mkdir(parents=True, exist_ok=True)
    if not (work / NETWORK_FILE).exists():
        version = find_version(SHIPPED)
        shutil.copy(version / NETWORK_FILE, work)
        (work / ROUNDS_FILE).write_text(json.dumps(ModelRecord.read(version).training["rounds"]))
    pack(data, work)


@main.command()
@data_argument
@work_argument
def export(data: Path, work: Path) -> None:
    """Tune the thresholds for WORK's weights on held-out images, and replace the shipped model."""
    network, rng = keras.saving.load_model(work / NETWORK_FILE), np.random.default_rng(0)
    frozen, validators = freeze(network), {}
    for name, raw in sorted(held_out_samples(data).items()):
        samples = [replace(each, image=normalise(each.image, colour=True)) for each in raw]
        validators[name] = Validator(frozen, limit_pixels(rng, samples, TUNING_PIXELS), 1.0)
    present = ModelRecord.read(find_version(SHIPPED))
    thresholds = {
        rule: tune_for_all(validators, rule, each) for rule, each in present.thresholds.items()
    }
    samples = [sample for each in validators.values() for sample in each.samples]
    copy, default = eight_bit_copy(network, samples, CALIBRATION_CROPS), thresholds[DEFAULT_METHOD]
    costs = [eight_bit_cost(copy, network, each, default) for each in validators.values()]
    record = replace(
        present,
        settings={},
        thresholds=thresholds,
        outputs=list(outputs_of(network.output_shape)),
        colour=True,
        eight_bit_cost=float(np.mean(costs)),
        validation={
            rule: pool(each.scores(rule, best) for each in validators.values()).as_dict()
            for rule, best in thresholds.items()
        },
        training={"rounds": finished_rounds(work)},
    )
    # With no validator, whose picture would put training images into the package.
    version = write_version(work / "model", frozen, record, network, None, copy=copy)
    shutil.rmtree(SHIPPED)
    shutil.copytree(version, SHIPPED / "1")


if __name__ == "__main__":
    main()
