"""`fit`: from a folder of annotated images to a model."""

import logging
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_w3.errors import DivergedError, UsageError
from keras_w3.io.channels import Reading
from keras_w3.io.model_folder import (
    CHECKPOINT_FILE,
    ModelRecord,
    check_can_hold_models,
    find_version,
)
from keras_w3.network.unet import size_multiple
from keras_w3.settings import FINE_TUNING_RATE, SCRATCH, Settings
from keras_w3.training.data import TrainingData, prepare_data
from keras_w3.training.dataset import make_dataset
from keras_w3.training.device import choose_device
from keras_w3.training.export import export_best
from keras_w3.training.run import ProgressListener, TrainingRun
from keras_w3.training.samples import common_pixel_size, load_samples
from keras_w3.training.start import default_start, first_checkpoint, resumed_checkpoint

logger = logging.getLogger(__name__)

# Beside the versions and not among them, so that a server does not switch to it.
LAST_GOOD_FOLDER = "last_good"
# A fit of M minutes ends within M + 2, and this is loading's part of the 2.
LOADING_MINUTES = 0.75


def fit(
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    val: str | os.PathLike[str] | None = None,
    start: str | os.PathLike[str] | None = None,
    resume: bool = False,
    on_progress: ProgressListener | None = None,
    **options: Any,
) -> Path:
    """Train on the folder `data`, add a version to the model `output`, and return its folder.

    `val` is a folder to validate on, in place of a part of `data`. `start` is a model to
    fine-tune or "scratch", and by default the shipped model where it suits the data.
    `options` are fields of `Settings`, such as `steps`.
    """
    started, output = time.monotonic(), Path(output)
    options = {name: value for name, value in options.items() if value is not None}
    settings = Settings.from_options(**options)
    check_can_hold_models(output)
    start = None if start is None else os.fspath(start)
    resumed = resumed_checkpoint(output, start, resume, options)
    inputs = None
    if resumed:
        settings = Settings(**resumed[0].state.settings)
        inputs = tuple(resumed[0].state.channel_names) or None
    elif start not in (None, SCRATCH):
        inputs = ModelRecord.read(find_version(start)).inputs
    prepared = _prepare(Path(data), val, settings, Reading(settings.channel, settings.axes, inputs))
    if resumed:
        checkpoint, network = resumed
    else:
        channels = len(prepared.channel_names)
        start = start or default_start(settings, channels)
        if start != SCRATCH and not settings.follows_paper and "learning_rate" not in options:
            settings = replace(settings, learning_rate=FINE_TUNING_RATE)
        checkpoint, network = first_checkpoint(settings, start, channels)
    state, path = checkpoint.state, output / CHECKPOINT_FILE
    if state.data_fingerprint not in (None, prepared.fingerprint):
        raise UsageError(
            f"{path}: this fit began on other annotations than those now in {data}."
            " Give the same data and --val, or delete this file to start anew."
        )
    state.data_fingerprint, state.channel_names = prepared.fingerprint, prepared.channel_names
    device = choose_device(settings.precision, repeatable=bool(settings.steps))
    logger.info("%s\nTraining from %s on %s.", _describe(prepared), state.start, device)

    images = [sample.image for sample in prepared.training]
    labels = [sample.labels for sample in prepared.training]
    unchecked = [sample.unchecked for sample in prepared.training]
    crop_size = settings.crop_size + -settings.crop_size % size_multiple(network)
    dataset = make_dataset(
        images, labels, replace(settings, crop_size=crop_size), state.step, unchecked
    )
    overrun = (time.monotonic() - started) / 60 - LOADING_MINUTES
    if settings.minutes and overrun > 0 and state.step == 0:
        minutes = state.settings["minutes"] = max(settings.minutes - overrun, settings.minutes / 2)
        logger.info("Loading took long, which leaves %.1f minutes to train.", minutes)
    output.mkdir(parents=True, exist_ok=True)
    run = TrainingRun(network, checkpoint, path, device, prepared, on_progress)
    run.train(dataset)

    if run.diverged:
        kept = export_best(output / LAST_GOOD_FOLDER, network, checkpoint, prepared, str(device))
        raise DivergedError(
            f"The loss turned NaN at step {state.step}. The last good weights are in {kept}."
            " To carry on, add --resume and a lower --learning-rate."
        )
    version = export_best(output, network, checkpoint, prepared, str(device))
    path.unlink()
    return version


def _prepare(
    data: Path, val: str | os.PathLike[str] | None, settings: Settings, reading: Reading
) -> TrainingData:
    samples, validation = load_samples(data, settings.complete, reading), None
    if any(sample.pixel_size for sample in samples) and not common_pixel_size(samples):
        logger.warning(
            "The images do not all state the same pixel size. Cells are learnt as large as they"
            " appear, and the model will not rescale images by their pixel size."
        )
    if val is not None:
        reading = replace(reading, inputs=samples[0].channel_names)
        validation = load_samples(Path(val), settings.complete, reading)
    return prepare_data(samples, validation, settings.seed, rescale=not settings.follows_paper)


def _describe(data: TrainingData) -> str:
    names = [name or "unnamed" for name in data.channel_names]
    channels = "" if names == ["unnamed"] else f" Channels: {', '.join(names)}."
    rescaling = "" if data.scale == 1 else f", so images are rescaled by {data.scale:.2f}"
    return (
        f"Images or parts of images: {len(data.training)} to train on,"
        f" {len(data.validation)} to validate on."
        f" Cells are about {data.cell_diameter:.0f} px across{rescaling}.{channels}"
    )
