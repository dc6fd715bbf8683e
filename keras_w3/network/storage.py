"""Loading a stored model's trainable network."""

from importlib import import_module
from pathlib import Path

import keras

from keras_w3.errors import UsageError
from keras_w3.models.folder import NETWORK_FILE, damaged, find_version
from keras_w3.models.record import ModelRecord

# Keras finds our own layers by the names that this module registers.
import_module("keras_w3.network.unet")


def load_network(model: str | Path | None) -> keras.Model:
    """Return the network of `model`, or of the shipped model for None."""
    version = find_version(model)
    if "members" in ModelRecord.read(version).training:
        raise UsageError(f"{version}: is an ensemble. Give one of the models that it was made of.")
    try:
        return keras.saving.load_model(version / NETWORK_FILE)
    except (OSError, ValueError, KeyError) as error:
        raise damaged(version / NETWORK_FILE) from error
