"""Reading a training folder as `fit` would, but past every fault, and measuring its cells."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotated import AnnotatedPlane, read_training_pair
from keras_w3.io.channels import Reading
from keras_w3.io.listing import distinct_names
from keras_w3.io.masks import Annotation
from keras_w3.io.pairing import pair_training_folder
from keras_w3.supervision.classes import TOUCHING, three_classes


@dataclass(frozen=True)
class Field:
    """An annotated image, with the area of each cell and the number of cells that touch another."""

    name: str
    grey: np.ndarray
    annotation: Annotation
    areas: np.ndarray
    touching: int

    @property
    def labels(self) -> np.ndarray:
        return self.annotation.labels


@dataclass(frozen=True)
class Survey:
    """`errors` are what would stop `fit`, and `unused` the annotations that have no image."""

    folder: Path
    fields: list[Field]
    errors: list[str]
    unused: list[Path]

    @property
    def areas(self) -> np.ndarray:
        return np.concatenate([np.empty(0), *(field.areas for field in self.fields)])


def survey_folder(folder: Path, reading: Reading) -> Survey:
    pairing = pair_training_folder(folder)
    fields, errors = [], [*pairing.missing.values(), *pairing.ambiguous]
    names = distinct_names({image for image, _ in pairing.pairs})
    for image, annotation in pairing.pairs:
        try:
            for plane in read_training_pair(image, annotation, reading):
                fields.append(_measure(names[image], plane))
                reading = replace(reading, inputs=reading.inputs or plane.picture.inputs)
        except InputError as error:
            errors.append(str(error))
    if not errors and not any(len(field.areas) for field in fields):
        errors.append(f"{folder}: no mask holds a cell. Give each cell a value above 0.")
    return Survey(folder, fields, errors, pairing.unused)


def _measure(name: str, plane: AnnotatedPlane) -> Field:
    picture, annotation = plane.picture, plane.annotation
    labels = annotation.labels
    return Field(
        name + plane.ending,
        grey=np.atleast_3d(picture.pixels).mean(axis=-1, dtype=np.float32),
        annotation=annotation,
        areas=np.bincount(labels[labels > 0])[1:],
        touching=len(np.unique(labels[three_classes(labels) == TOUCHING])),
    )
