"""An image's annotation, in whichever form it was saved."""

from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.imagej import read_roi, read_roi_set
from keras_w3.io.masks import Annotation, read_mask, require_one_value_per_cell, require_same_size
from keras_w3.io.painting import paint
from keras_w3.io.pixels import Picture, read_image
from keras_w3.io.qupath import read_geojson
from keras_w3.settings import MAX_OUTLINE_BYTES

OUTLINE_READERS = {".zip": read_roi_set, ".roi": read_roi, ".geojson": read_geojson}


def read_training_pair(image_path: Path, annotation_path: Path) -> tuple[Picture, Annotation]:
    picture = read_image(image_path)
    annotation = read_annotation(annotation_path, picture.pixels, image_path)
    if annotation_path.suffix.lower() not in OUTLINE_READERS:
        require_one_value_per_cell(annotation.labels, annotation_path)
    return picture, annotation


def read_annotation(path: Path, image: np.ndarray, image_name: object) -> Annotation:
    """Read a label image, ImageJ ROIs or QuPath GeoJSON as labels of the size of `image`."""
    reader = OUTLINE_READERS.get(path.suffix.lower())
    if reader is None:
        annotation = read_mask(path)
        require_same_size(image, image_name, annotation.labels, path)
        return annotation
    try:
        if path.stat().st_size > MAX_OUTLINE_BYTES:
            raise InputError(f"{path}: has more than {MAX_OUTLINE_BYTES:,} bytes. Split it.")
        outlines = reader(path)
    except InputError:
        raise
    except Exception as error:  # Each parser has exceptions of its own for a damaged file.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read ({cause}). Save or export it again.") from error
    return paint(outlines, image.shape[:2], path)
