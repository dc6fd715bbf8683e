"""The annotated planes of an image file, to learn from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from keras_w3.io.annotations import read_annotations
from keras_w3.io.channels import Reading
from keras_w3.io.masks import Annotation
from keras_w3.io.pairing import series_annotated
from keras_w3.io.pixels import Picture, read_picture
from keras_w3.io.stack import open_stack, require_within_limit
from keras_w3.settings import MAX_TRAINING_PIXELS


@dataclass(frozen=True)
class AnnotatedPlane:
    """`ending` tells it from the file's other planes, as "_s2_z5" does."""

    ending: str
    picture: Picture
    annotation: Annotation


def read_training_pair(image: Path, annotation: Path, reading: Reading) -> Iterator[AnnotatedPlane]:
    series = series_annotated(image, annotation)
    with open_stack(image, series, reading.axes) as stack:
        require_within_limit(math.prod(stack.plane_shape), image, MAX_TRAINING_PIXELS)
        choice = reading.choose(stack)
        for plane, found in read_annotations(annotation, stack):
            # Most planes of a stack are usually left blank, and would only fill the memory.
            if (
                stack.planes == 1
                or (found.labels > 0).any()
                or found.settled[found.labels == 0].any()
            ):
                ending = (f"_s{series}" if series else "") + stack.plane_ending(plane)
                yield AnnotatedPlane(ending, read_picture(stack, plane, choice), found)
