"""Where a run starts: random weights, another model, or its own checkpoint."""

import logging
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from keras_w3.errors import UsageError
from keras_w3.io.model_folder import (
    CHECKPOINT_FILE,
    NETWORK_FILE,
    ModelRecord,
    damaged,
    find_version,
    has_versions,
)
from keras_w3.network.unet import build_classic_unet, build_unet
from keras_w3.settings import SCRATCH, SHIPPED, Settings
from keras_w3.training.checkpoint import Checkpoint, RunState

logger = logging.getLogger(__name__)

# The others decide the split, the targets or the layout of the optimiser's state.
CHANGEABLE_ON_RESUME = ("minutes", "steps", "learning_rate")


def resumed_checkpoint(
    output: Path, start: str | None, resume: bool, options: dict[str, Any]
) -> tuple[Checkpoint, keras.Model] | None:
    """Return the state to carry on from, if any, and a float32 network that has its weights."""
    path = output / CHECKPOINT_FILE
    if path.exists() and not resume:
        raise UsageError(
            f"{path}: an unfinished fit is here. Add --resume, or delete this file to start anew."
        )
    if path.exists():
        return _resumed(path, start, options)
    if resume and has_versions(output):
        raise UsageError(
            f"{output}: its fit is finished. To train it further, use --from in place of --resume."
        )
    if resume:
        logger.info("%s has no checkpoint yet, so this fit starts at the beginning.", output)
    return None


def default_start(settings: Settings, channels: int) -> str:
    """The shipped model, if it has the inputs, outputs and loss that are asked for."""
    is_our_method = settings.depth and settings.loss == "w3" and not settings.follows_paper
    return SHIPPED if channels == 1 and is_our_method else SCRATCH


def first_checkpoint(
    settings: Settings, start: str, channels: int = 1
) -> tuple[Checkpoint, keras.Model]:
    keras.utils.set_random_seed(settings.seed)
    if start == SCRATCH:
        build = build_classic_unet if settings.follows_paper else build_unet
        network = build(channels, 3 + settings.depth)
    else:
        network = load_network(None if start == SHIPPED else start)
    state = RunState(asdict(settings), start, data_fingerprint=None)
    weights = network.get_weights()
    return Checkpoint(state, network.get_config(), weights, weights, optimiser=[]), network


def _resumed(
    path: Path, start: str | None, options: dict[str, Any]
) -> tuple[Checkpoint, keras.Model]:
    checkpoint = Checkpoint.read(path)
    if start is not None and Path(start) != Path(checkpoint.state.start):
        raise UsageError(f"{path}: this fit began from {checkpoint.state.start}. Leave out --from.")
    stored = checkpoint.state.settings
    for name, value in options.items():
        if name not in CHANGEABLE_ON_RESUME and value != stored[name]:
            raise UsageError(f"{path}: this fit began with {name} {stored[name]}. Keep that value.")
    if "minutes" in options or "steps" in options:
        stored = {**stored, "minutes": None, "steps": None}
    checkpoint.state.settings = asdict(Settings(**{**stored, **options}))
    # Keras empties the configuration that it is given, and this one is saved again.
    network = keras.Model.from_config(deepcopy(checkpoint.network))
    network.set_weights(checkpoint.weights)
    logger.info("Resuming at step %d.", checkpoint.state.step)
    return checkpoint, network


def load_network(model: str | Path | None) -> keras.Model:
    version = find_version(model)
    if "members" in ModelRecord.read(version).training:
        raise UsageError(f"{version}: is an ensemble. Give one of the models that it was made of.")
    try:
        return keras.saving.load_model(version / NETWORK_FILE)
    except (OSError, ValueError, KeyError) as error:
        raise damaged(version / NETWORK_FILE) from error
