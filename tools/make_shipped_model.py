"""Make saved_models/default from public annotated images and drawn ones."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import click
import keras
import numpy as np
import tensorflow as tf

from keras_w3.cli.terminal import show_library_messages
from keras_w3.graph.normalisation import normalise
from keras_w3.settings import SCRATCH, Augmentation, Settings
from keras_w3.supervision.cells import median_diameter
from keras_w3.training.checkpoint import CHECKPOINT_FILE
from keras_w3.training.data import TrainingData
from keras_w3.training.dataset import make_dataset
from keras_w3.training.device import choose_device
from keras_w3.training.export import export_best
from keras_w3.training.run import TrainingRun
from keras_w3.training.samples import Sample, fingerprint, load_samples
from keras_w3.training.split import split
from keras_w3.training.start import first_checkpoint, resumed_checkpoint
from tools.drawing.fields import KINDS, draw_any_field
from tools.records import ROOT

# For each set: its share of the crops, and the megapixels held out.
REAL = {
    "dsb2018": (0.38, 3.0),
    "dsb2018-extra": (0.09, 0.8),
    "sbsst265": (0.07, 1.0),
    "usiigaci": (0.19, 3.0),
}
# For each kind of drawn field: its share of the crops.
DRAWN = {"sheets": 0.11, "round cells": 0.11, "rods": 0.05}
FIELDS_PER_SHARE = 4000
HELD_OUT_FIELDS = 4
INVERTED_SHARE = 0.08
# Batches of mixed images differ more than one lab's do, so their statistics need a longer mean.
BATCH_NORM_MOMENTUM = 0.995


@dataclass(frozen=True)
class Source:
    share: float
    training: list[Sample]
    validation: list[Sample]
    is_drawn: bool


class WiderSettings(Settings):
    """For real images, which have to stand for other magnifications too."""

    @property
    def augmentation(self) -> Augmentation:
        return replace(super().augmentation, warped_share=0.35, zoom_factor=1.7)


def real_source(rng: np.random.Generator, folder: Path, share: float, held_out: float) -> Source:
    return Source(share, *split(rng, load_samples(folder, complete=True), 1e6 * held_out), False)


def drawn_source(rng: np.random.Generator, kind: str, share: float) -> Source:
    fields = (draw_any_field(rng, KINDS[kind]) for _ in range(round(FIELDS_PER_SHARE * share)))
    samples = [
        Sample(kind, normalise(image), labels, np.zeros(labels.shape, bool))
        for image, labels in fields
    ]
    return Source(share, samples[HELD_OUT_FIELDS:], samples[:HELD_OUT_FIELDS], True)


def mixed_batches(sources: Sequence[Source], settings: Settings) -> tf.data.Dataset:
    """Each source keeps its own class balance, as in a fit on it alone."""

    def crops_of(source: Source) -> tf.data.Dataset:
        own = settings if source.is_drawn else WiderSettings(**asdict(settings))
        images, labels = zip(*((each.image, each.labels) for each in source.training), strict=True)
        return make_dataset(images, labels, own).unbatch()

    def invert_some(number: tf.Tensor, batch: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        draws = tf.random.stateless_uniform([settings.batch_size, 1, 1, 1], [number, 1])
        return batch | {"image": tf.where(draws < INVERTED_SHARE, -batch["image"], batch["image"])}

    shares = [source.share for source in sources]
    crops = tf.data.Dataset.sample_from_datasets(list(map(crops_of, sources)), shares, seed=0)
    return crops.batch(settings.batch_size, True).enumerate().map(invert_some).prefetch(2)


def train(sources: Sequence[Source], settings: Settings, output: Path) -> Path:
    training = [sample for source in sources for sample in source.training]
    real = [sample for source in sources if not source.is_drawn for sample in source.training]
    data = TrainingData(
        training=training,
        validation=[sample for source in sources for sample in source.validation],
        survey=[],
        cell_diameter=median_diameter(sample.labels for sample in real),
        pixel_size=None,
        channel_names=[""],
        scale=1.0,
        fingerprint=fingerprint(training),
    )
    resumed = resumed_checkpoint(output, SCRATCH, (output / CHECKPOINT_FILE).exists(), {})
    checkpoint, network = resumed or first_checkpoint(settings, SCRATCH)
    patient, device = keras.models.clone_model(network), choose_device(settings.precision)
    patient.set_weights(network.get_weights())
    for layer in patient.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = BATCH_NORM_MOMENTUM
    run = TrainingRun(patient, checkpoint, output / CHECKPOINT_FILE, device, data, None)
    run.train(mixed_batches(sources, settings))
    if run.diverged:
        raise click.ClickException(f"The loss turned NaN at step {checkpoint.state.step}.")
    version = export_best(output, network, checkpoint, data, str(device))
    (output / CHECKPOINT_FILE).unlink()
    return version


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--minutes", default=60.0)
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
def main(data: Path, minutes: float, results: Path) -> None:
    """Train on train/ of four sets in DATA and on drawn fields, and replace the shipped model."""
    show_library_messages()
    rng = np.random.default_rng(0)
    sources = [real_source(rng, data / name / "train", *plan) for name, plan in REAL.items()]
    sources += [drawn_source(rng, kind, share) for kind, share in DRAWN.items()]
    settings = Settings(minutes=minutes, complete=True, batch_size=8, learning_rate=6e-3)
    target = ROOT / "saved_models" / "default" / "1"
    (results / "shipped").mkdir(parents=True, exist_ok=True)
    version = train(sources, settings, results / "shipped")
    shutil.rmtree(target, ignore_errors=True)
    # The pictures would put training images into the package.
    shutil.copytree(version, target, ignore=shutil.ignore_patterns("*.png"))


if __name__ == "__main__":
    main()
