"""Annotated images, read, checked and normalised."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_w3.graph.maps import rescale, to_grey
from keras_w3.graph.normalisation import normalise
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import AnnotatedPlane, TrainingSet
from keras_w3.progress import UNWATCHED, Progress
from keras_w3.settings import SAME_PIXEL_SIZE

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """A normalised `image` [H, W, C], its `labels`, and where they may leave cells out."""

    name: str
    image: np.ndarray
    labels: np.ndarray
    unchecked: np.ndarray
    pixel_size: float | None = None
    channel_names: tuple[str, ...] = ("",)

    @property
    def has_cells(self) -> bool:
        return bool((self.labels > 0).any())

    @property
    def unlabelled(self) -> np.ndarray:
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


def load_samples(
    source: TrainingSet | Path,
    complete: bool = False,
    reading: ReadOptions | None = None,
    progress: Progress = UNWATCHED,
) -> list[Sample]:
    """Read and normalise a training set. `complete` says that every cell in it is outlined."""
    annotated = TrainingSet.given("data", source, None) if isinstance(source, Path) else source
    planes = annotated.read(reading or ReadOptions(), progress)
    samples = [_as_sample(plane, complete) for plane in planes]
    if empty := [sample.name for sample in samples if not sample.labels.any()]:
        meaning = "are background" if complete else "may hide cells, unless marked as Background"
        logger.warning(
            "Images without an outline %s: %d, such as %s.", meaning, len(empty), empty[0]
        )
    return samples


def common_pixel_size(samples: Sequence[Sample]) -> float | None:
    """The pixel size in µm, if every image states one and they agree."""
    sizes = [sample.pixel_size or 0.0 for sample in samples]
    return float(np.median(sizes)) if 0 < max(sizes) < SAME_PIXEL_SIZE * min(sizes) else None


def common_channel_names(samples: Sequence[Sample]) -> list[str]:
    """Each channel's name if all images agree on it, in any case, or else ""."""
    by_channel = zip(*(sample.channel_names for sample in samples), strict=True)
    return [names[0] if len(set(map(str.casefold, names))) == 1 else "" for names in by_channel]


def fingerprint(samples: Sequence[Sample]) -> int:
    """A checksum of the labels, by which a resumed run knows that it has the same data."""
    checksum = 0
    for sample in samples:
        checksum = zlib.crc32(sample.labels.tobytes(), checksum)
    return checksum


def _as_sample(annotated: AnnotatedPlane, complete: bool) -> Sample:
    name, plane, annotation = annotated.name, annotated.plane, annotated.annotation
    labels = annotation.labels_with_warnings()
    unchecked = annotation.unchecked & (not complete)
    labels = np.where(unchecked & (labels < 0), 0, labels)
    image = np.atleast_3d(plane.pixels).astype(np.float32)
    if image.shape[-1] != len(plane.inputs):
        image = to_grey(tf.constant(image)).numpy()
    return Sample(name, normalise(image), labels, unchecked, plane.pixel_size, plane.inputs)
