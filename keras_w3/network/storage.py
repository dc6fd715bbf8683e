"""Loading a stored model's trainable network."""

from pathlib import Path
from zipfile import BadZipFile

import keras

from keras_w3.errors import UsageError
from keras_w3.models.folder import NETWORK_FILE, damaged, find_version
from keras_w3.models.record import ModelRecord


def load_network(model: str | Path | None) -> keras.Model:
    """Return the network of `model`, or of the shipped model for None."""
    version = find_version(model)
    record = ModelRecord.read(version)
    record.require_intact(version / NETWORK_FILE)
    if "members" in record.training:
        raise UsageError(f"{version}: is an ensemble. Give one of the models that it was made of.")
    try:
        return keras.saving.load_model(version / NETWORK_FILE)
    except (OSError, ValueError, KeyError, BadZipFile) as error:
        raise damaged(version / NETWORK_FILE) from error
