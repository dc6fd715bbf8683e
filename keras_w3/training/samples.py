"""Annotated images, read, checked and normalised."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_w3.errors import InputError
from keras_w3.graph.maps import rescale, to_grey
from keras_w3.graph.normalisation import normalise
from keras_w3.io.annotations import read_training_pair
from keras_w3.io.listing import stem_of
from keras_w3.io.pairing import find_training_pairs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """A normalised `image` [H, W, 1], its `labels`, and where they may leave cells out."""

    name: str
    image: np.ndarray
    labels: np.ndarray
    unchecked: np.ndarray
    pixel_size: float | None = None

    @property
    def has_cells(self) -> bool:
        return bool((self.labels > 0).any())

    @property
    def open_ground(self) -> np.ndarray:
        """Where there is background, or a cell that nobody outlined."""
        return self.unchecked & (self.labels == 0)

    def cut(self, window: tuple[slice, ...]) -> "Sample":
        image, labels, unchecked = self.image[window], self.labels[window], self.unchecked[window]
        return replace(self, image=image, labels=labels, unchecked=unchecked)

    def rescaled(self, scale: float) -> "Sample":
        """The image as the SavedModel would show it to the network, with labels to match."""
        if scale == 1:
            return self
        image = rescale(tf.constant(self.image), tf.constant(scale)).numpy()
        labels, unchecked = (
            tf.image.resize(plane[..., None], image.shape[:2], "nearest").numpy()[..., 0]
            for plane in (self.labels, self.unchecked.view(np.uint8))
        )
        return replace(self, image=image, labels=labels, unchecked=unchecked.view(bool))


def load_samples(folder: Path, complete: bool = False) -> list[Sample]:
    """`complete` says that every cell is outlined."""
    samples = [_load(image, mask, complete) for image, mask in find_training_pairs(folder)]
    if not any(sample.has_cells for sample in samples):
        raise InputError(f"{folder}: no mask holds a cell. Give each cell a value above 0.")
    if empty := [sample.name for sample in samples if not sample.labels.any()]:
        meaning = "are background" if complete else "may hide cells, unless marked as Background"
        logger.warning(
            "Images without an outline %s: %d, such as %s.", meaning, len(empty), empty[0]
        )
    return samples


def common_pixel_size(samples: Sequence[Sample]) -> float | None:
    """The pixel size in µm, if every image states one and they agree."""
    sizes = [sample.pixel_size or 0.0 for sample in samples]
    return float(np.median(sizes)) if 0 < max(sizes) < 1.05 * min(sizes) else None


def fingerprint(samples: Sequence[Sample]) -> int:
    """A checksum of the labels, by which a resumed run knows that it has the same data."""
    checksum = 0
    for sample in samples:
        checksum = zlib.crc32(sample.labels.tobytes(), checksum)
    return checksum


def _load(image_path: Path, annotation_path: Path, complete: bool) -> Sample:
    picture, annotation = read_training_pair(image_path, annotation_path)
    labels = annotation.labels_with_warnings()
    unchecked = annotation.unchecked & (not complete)
    labels = np.where(unchecked & (labels < 0), 0, labels)
    image = np.atleast_3d(picture.pixels).astype(np.float32)
    grey = image if image.shape[-1] == 1 else to_grey(tf.constant(image)).numpy()
    return Sample(stem_of(image_path), normalise(grey), labels, unchecked, picture.pixel_size)
