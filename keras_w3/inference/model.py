"""A model that segments arrays, through the very signatures that TF Serving offers."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_w3.errors import InputError, UsageError
from keras_w3.io.model_folder import ModelRecord, damaged, find_version
from keras_w3.io.pixels import require_within_limit
from keras_w3.settings import DEFAULT_METHOD, METHODS


@dataclass(frozen=True)
class Prediction:
    """int32 `labels` [H, W], and `probabilities` [H, W, 3] of background, cell and touching."""

    labels: np.ndarray
    probabilities: np.ndarray


class Model:
    def __init__(self, version: Path) -> None:
        self.path = version
        self.record = ModelRecord.read(version)
        try:
            self._saved_model = tf.saved_model.load(str(version))
        except Exception as error:  # Protobuf and TensorFlow raise many kinds for a cut-off file.
            raise damaged(version) from error

    def segment(
        self,
        image: np.ndarray,
        method: str = DEFAULT_METHOD,
        diameter: float | None = None,
        flips: bool = False,
    ) -> np.ndarray:
        """Return int32 labels [H, W] for raw intensities [H, W], or RGB or RGBA [H, W, 3 or 4].

        `diameter` is the typical cell's in pixels, if it differs from that in training.
        `flips` averages the network's output over the image's 8 mirrors and quarter turns.
        """
        return self.predict(image, method, diameter, flips).labels

    def predict(
        self,
        image: np.ndarray,
        method: str = DEFAULT_METHOD,
        diameter: float | None = None,
        flips: bool = False,
    ) -> Prediction:
        """Like `segment`, with the class probabilities too."""
        if method not in METHODS:
            raise UsageError(f"method must be one of {METHODS}, not {method!r}.")
        if diameter is not None and not 0 < diameter < math.inf:
            raise UsageError(f"diameter must be a number above 0, not {diameter}.")
        scale = self.record.scale * (self.record.cell_diameter / diameter if diameter else 1)
        batch, scales = _as_batch(np.asarray(image), scale), tf.constant([scale])
        run = self._saved_model.signatures
        statistics = run["statistics"](image=batch)

        def maps_of(images: tf.Tensor) -> tf.Tensor:
            return run["maps"](image=images, scale=scales, **statistics)["maps"]

        maps = _mean_over_orientations(maps_of, batch) if flips else maps_of(batch)
        labels = run[f"decode_{method}"](maps=maps, scale=scales)["labels"]
        return Prediction(labels.numpy()[0], maps.numpy()[0, ..., :3])


def load(model: str | os.PathLike[str] | None = None) -> Model:
    """Load the newest version in the folder `model`, one version's folder, or the shipped model."""
    return Model(find_version(None if model is None else Path(model)))


def _mean_over_orientations(
    maps_of: Callable[[tf.Tensor], tf.Tensor], images: tf.Tensor
) -> tf.Tensor:
    total = 0.0
    # Each of these mirrorings and transpositions undoes itself.
    for axes, order in product(([], [1], [2], [1, 2]), ([0, 1, 2, 3], [0, 2, 1, 3])):
        maps = maps_of(tf.transpose(tf.reverse(images, axes), order))
        total += tf.reverse(tf.transpose(maps, order), axes)
    return total / 8


def _as_batch(image: np.ndarray, scale: float) -> tf.Tensor:
    is_plane = image.ndim == 2 or (image.ndim == 3 and image.shape[-1] in (1, 3, 4))
    if not is_plane or not image.size or image.dtype.kind not in "buif":
        raise InputError(
            "The image must be real numbers of shape [H, W], or [H, W, 3 or 4] for RGB,"
            f" not {image.dtype} of shape {image.shape}."
        )
    name = "The image" if scale <= 1 else f"The image, enlarged {scale:.1f} times for the network"
    require_within_limit(image.shape[0] * image.shape[1] * max(scale, 1) ** 2, name)
    return tf.constant(np.atleast_3d(image)[None].astype(np.float32))
