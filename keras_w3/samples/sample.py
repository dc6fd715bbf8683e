"""Annotated images, read, checked and normalised."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import tensorflow as tf

from keras_w3.graph.maps import rescale
from keras_w3.io.annotation_check import AnnotationCheck
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.layout.names import is_own_annotation
from keras_w3.io.training_set import AnnotatedPlane, TrainingSet
from keras_w3.progress import UNWATCHED, Progress
from keras_w3.samples.normalising import Normaliser
from keras_w3.settings import SAME_PIXEL_SIZE

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    """A normalised `image` [H, W, C], its `labels`, and where they may leave cells out.

    `checksum` is that of the raw image and its annotation. `follows_model` says that some of the
    outlines are a model's, which the user accepted.
    """

    name: str
    image: np.ndarray
    labels: np.ndarray
    unchecked: np.ndarray
    pixel_size: float | None = None
    channel_names: tuple[str, ...] = ("",)
    checksum: int = 0
    follows_model: bool = False

    @property
    def has_cells(self) -> bool:
        return bool((self.labels > 0).any())

    @property
    def is_colour(self) -> bool:
        return self.image.shape[-1] > len(self.channel_names)

    @property
    def unlabelled(self) -> np.ndarray:
        """The pixels that may be either background or a cell that nobody outlined."""
        return self.unchecked & (self.labels == 0)

    def cut(self, window: tuple[slice, ...]) -> Self:
        image, labels, unchecked = self.image[window], self.labels[window], self.unchecked[window]
        return replace(self, image=image, labels=labels, unchecked=unchecked)

    def rescaled(self, scale: float) -> Self:
        """Return the image as the SavedModel would show it to the network, with labels to match."""
        if scale == 1:
            return self
        image = rescale(tf.constant(self.image), tf.constant(scale)).numpy()
        labels, unchecked = (
            tf.image.resize(plane[..., None], image.shape[:2], "nearest").numpy()[..., 0]
            for plane in (self.labels, self.unchecked.view(np.uint8))
        )
        pixel_size = self.pixel_size and self.pixel_size / scale
        unchecked = unchecked.view(bool)
        return replace(self, image=image, labels=labels, unchecked=unchecked, pixel_size=pixel_size)


def load_samples(
    source: TrainingSet | Path,
    complete: bool = False,
    read_options: ReadOptions | None = None,
    progress: Progress = UNWATCHED,
    colour: bool = False,
) -> list[Sample]:
    """Read and normalise a training set. `complete` says that every cell in it is outlined.

    With `colour`, RGB images stay RGB. Otherwise they are averaged to grey.
    """
    annotated = TrainingSet.given("data", source, None) if isinstance(source, Path) else source
    planes = annotated.read(read_options or ReadOptions(), progress)
    check, normalise = AnnotationCheck(annotated.left_out), Normaliser(colour)
    samples = [_as_sample(plane, complete, normalise) for plane in check.over(planes)]
    check.log()
    if empty := [sample.name for sample in samples if not sample.labels.any()]:
        meaning = (
            "They are learnt as background"
            if complete
            else "They may hide cells, so mark them as Background if they have none"
        )
        logger.warning(
            "Images without an outline: %d, such as %s. %s.", len(empty), empty[0], meaning
        )
    return samples


def common_pixel_size(samples: Sequence[Sample]) -> float | None:
    """Return the middle image's pixel size in µm, or None unless every image states one."""
    sizes = sorted(sample.pixel_size or 0.0 for sample in samples)
    return sizes[len(sizes) // 2] if sizes[0] else None


def at_pixel_size(samples: Sequence[Sample], pixel_size: float | None) -> list[Sample]:
    """Rescale the samples that state another pixel size, as `segment` would."""
    ratios = ((each.pixel_size or 0) / (pixel_size or np.inf) for each in samples)
    return [
        sample.rescaled(ratio) if ratio and max(ratio, 1 / ratio) >= SAME_PIXEL_SIZE else sample
        for sample, ratio in zip(samples, ratios, strict=True)
    ]


def common_channel_names(samples: Sequence[Sample]) -> list[str]:
    """Return each channel's name if all images agree on it, ignoring case, or else ""."""
    by_channel = zip(*(sample.channel_names for sample in samples), strict=True)
    return [names[0] if len(set(map(str.casefold, names))) == 1 else "" for names in by_channel]


def fingerprint(samples: Sequence[Sample]) -> int:
    """Return a checksum by which a resumed fit knows that it has the same images and labels."""
    return zlib.crc32(np.array([sample.checksum for sample in samples], "<u4").tobytes())


def _as_sample(annotated: AnnotatedPlane, complete: bool, normalise: Normaliser) -> Sample:
    name, plane, annotation = annotated.name, annotated.plane, annotated.annotation
    labels = annotation.labels
    unchecked = annotation.unchecked & (not complete)
    labels = np.where(unchecked & (labels < 0), 0, labels)
    image = np.atleast_3d(plane.pixels).astype(np.float32)
    checksum = zlib.crc32(b"".join(each.tobytes() for each in (image, labels, unchecked)))
    follows_model = is_own_annotation(annotation.path) or annotation.proposals > 0
    facts = plane.pixel_size, plane.inputs, checksum, follows_model
    return Sample(name, normalise(annotated), labels, unchecked, *facts)
