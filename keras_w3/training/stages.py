"""The stages of a fit, in their order: loading, training, tuning and export."""

import logging
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_w3.errors import DivergedError, UsageError
from keras_w3.exporting.validator import Validator
from keras_w3.exporting.version import tuned, write_version
from keras_w3.graph.frozen import freeze
from keras_w3.io.images.channels import ReadOptions
from keras_w3.models.checkpoint import DATA_FORMAT, Checkpoint
from keras_w3.models.folder import CHECKPOINT_FILE
from keras_w3.models.outputs import outputs_of
from keras_w3.models.record import ModelRecord
from keras_w3.network.unet import size_multiple
from keras_w3.progress import Progress
from keras_w3.samples.sample import at_pixel_size, common_pixel_size, load_samples
from keras_w3.settings import DEFAULT_MINUTES, FINE_TUNING_RATE, SCRATCH, Settings
from keras_w3.training.device import avoid_slow_single_crops, choose_device
from keras_w3.training.fitting import FitRequest
from keras_w3.training.pipeline import make_dataset
from keras_w3.training.preparation import TrainingData, prepare_data
from keras_w3.training.run import TrainingRun
from keras_w3.training.start import default_start, first_checkpoint, network_of

logger = logging.getLogger(__name__)

# This folder lies beside the versions and not among them, so that a server does not switch to it.
LAST_GOOD_FOLDER = "last_good"
# A fit of M minutes ends within M + 2, and loading may take this much of the extra 2.
LOADING_MINUTES = 0.75
# Loading and training end at these shares of a fit's progress.
LOADED, TRAINED = 0.02, 0.94


def load_train_export(request: FitRequest, progress: Progress) -> Path:
    output, settings = request.output, request.settings
    training_seconds = 0 if settings.steps else 60 * (settings.minutes or DEFAULT_MINUTES)
    data = _load(request, progress.stage(0, LOADED, training_seconds))
    checkpoint, network = _starting_point(request, data)
    state, path = checkpoint.state, output / CHECKPOINT_FILE
    settings = Settings(**state.settings)
    device = choose_device(settings.precision, repeatable=bool(settings.steps))
    logger.info("%s\nTraining from %s on %s.", _describe(data), state.start, device)

    # Keras hangs on a batch that does not divide among the devices.
    devices = device.strategy.num_replicas_in_sync
    if spare := -settings.batch_size % devices:
        settings = replace(settings, batch_size=settings.batch_size + spare)
        logger.info(
            "The batch was rounded up to %d crops, to divide among the devices.",
            settings.batch_size,
        )
    batches = _batches(data, settings, network, state.step)
    if settings.batch_size == devices:
        batches = avoid_slow_single_crops(batches)
    overrun = (time.monotonic() - progress.started) / 60 - LOADING_MINUTES
    if training_seconds and overrun > 0 and state.step == 0:
        asked = training_seconds / 60
        minutes = state.settings["minutes"] = max(asked - overrun, asked / 2)
        logger.info("Loading took long, which leaves %.1f minutes to train.", minutes)
    run = TrainingRun(network, checkpoint, path, device, data, progress.stage(LOADED, TRAINED))
    run.train(batches)

    target = output / LAST_GOOD_FOLDER if run.diverged else output
    exporting = progress.stage(TRAINED, 1)
    version = export_best(
        target, network, checkpoint, data, str(device), exporting, run.best_validator
    )
    if run.diverged:
        raise DivergedError(
            f"The loss turned NaN at step {state.step}. The last good weights are in {version}."
            " To carry on, add `resume=True` and a lower `learning_rate`."
        )
    path.unlink()
    progress.report(1)
    return version


def export_best(
    output: Path,
    network: keras.Model,
    checkpoint: Checkpoint,
    data: TrainingData,
    device: str,
    progress: Progress,
    validator: Validator | None,
) -> Path:
    """Give the float32 `network` the run's best weights, and write it with tuned thresholds.

    A `validator` that has run those weights saves running them again.
    """
    state = checkpoint.state
    logger.info("Tuning thresholds for the weights of step %d, and exporting.", state.best_step)
    network.set_weights(checkpoint.best_weights)
    untuned = ModelRecord(
        settings=state.settings,
        thresholds={},
        cell_diameter=data.cell_diameter,
        pixel_size=data.pixel_size,
        scale=data.scale,
        validation={},
        outputs=list(outputs_of(network.output_shape)),
        channels=len(data.channel_names),
        channel_names=data.channel_names,
        colour=state.colour,
        training={
            "from": Path(state.start).name,
            "device": device,
            "steps": state.step,
            "seconds": state.seconds,
            "best_step": state.best_step,
            "annotated_share": state.annotated_share,
            "history": state.history,
        },
    )
    frozen = freeze(network)
    validator = validator or Validator(frozen, data.validation, data.scale, progress)
    validator.progress = progress
    record = tuned(untuned, validator, progress=progress.stage(0, 0.6))
    return write_version(output, frozen, record, network, validator, progress.stage(0.6, 1))


def _load(request: FitRequest, progress: Progress) -> TrainingData:
    settings, validation = request.settings, None
    read_options = ReadOptions(settings.channel, settings.axes, request.inputs)
    load = partial(load_samples, complete=settings.complete, colour=request.colour)
    samples = load(request.data, read_options=read_options, progress=progress.stage(0, 0.8))
    pixel_size = common_pixel_size(samples)
    if any(sample.pixel_size for sample in samples) and not pixel_size:
        logger.warning(
            "Only some of the images state their pixel size. Cells are learnt as large as they"
            " appear, and the model will not rescale images by their pixel size."
        )
    data_format = request.resumed.state.data_format if request.resumed else DATA_FORMAT
    # A fit that began in format 1 left each image at its own pixel size.
    pixel_size = pixel_size if data_format > 1 else None
    if request.val:
        read_options = replace(read_options, inputs=samples[0].channel_names)
        colour = any(sample.is_colour for sample in samples)
        validation = load(
            request.val, read_options=read_options, progress=progress.stage(0.8, 1), colour=colour
        )
        validation = at_pixel_size(validation, pixel_size)
    samples = at_pixel_size(samples, pixel_size)
    return prepare_data(samples, validation, settings.seed, not settings.follows_paper, data_format)


def _starting_point(request: FitRequest, data: TrainingData) -> tuple[Checkpoint, keras.Model]:
    """Return the state to train on from, and a float32 network that has its weights."""
    if request.resumed:
        checkpoint, network = request.resumed, network_of(request.resumed)
    else:
        settings, channels = request.settings, len(data.channel_names)
        start = request.start or default_start(settings, channels)
        if start != SCRATCH and not settings.follows_paper and not request.is_rate_given:
            settings = replace(settings, learning_rate=FINE_TUNING_RATE)
        checkpoint, network = first_checkpoint(settings, start, channels)
    state = checkpoint.state
    if state.data_fingerprint not in (None, data.fingerprint):
        raise UsageError(
            f"{request.output / CHECKPOINT_FILE}: this fit began on other images or annotations"
            f" than those now in {request.data.name}. Give the same data and `val`, or delete"
            " this file to start anew."
        )
    state.data_fingerprint, state.channel_names = data.fingerprint, data.channel_names
    state.colour = any(sample.is_colour for sample in [*data.training, *data.validation])
    return checkpoint, network


def _batches(
    data: TrainingData, settings: Settings, network: keras.Model, first_step: int
) -> tf.data.Dataset:
    # Grey images among colour ones go into the same batches.
    channels = max(sample.image.shape[-1] for sample in data.training)
    images = [np.broadcast_to(each.image, (*each.labels.shape, channels)) for each in data.training]
    labels = [sample.labels for sample in data.training]
    unchecked = [sample.unchecked for sample in data.training]
    crop_size = settings.crop_size + -settings.crop_size % size_multiple(network)
    settings = replace(settings, crop_size=crop_size)
    colour = any(sample.is_colour for sample in data.training)
    return make_dataset(images, labels, settings, first_step, unchecked, colour)


def _describe(data: TrainingData) -> str:
    names = [name or "unnamed" for name in data.channel_names]
    channels = "" if names == ["unnamed"] else f" Channels: {', '.join(names)}."
    rescaling = "" if data.scale == 1 else f", so images are rescaled by {data.scale:.2f}"
    return (
        f"Training on {len(data.training)} images or parts of images, and checking the result on"
        f" {len(data.validation)} that are set aside."
        f" Cells are about {data.cell_diameter:.0f} px across{rescaling}.{channels}"
    )
