"""An image's annotation, in whichever form it was saved."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_w3.errors import InputError
from keras_w3.io.annotations.coco import coco_entries, coco_file_of, read_coco
from keras_w3.io.annotations.documents import format_of, load_json, require_small_file
from keras_w3.io.annotations.imagej import is_other_archive, read_roi, read_roi_set
from keras_w3.io.annotations.labelme import read_labelme
from keras_w3.io.annotations.masks import (
    Annotation,
    open_masks,
    read_cell_masks,
    require_same_size,
)
from keras_w3.io.annotations.napari_shapes import is_shapes_table, read_shapes
from keras_w3.io.annotations.outlines import Outline
from keras_w3.io.annotations.painting import paint
from keras_w3.io.annotations.planes import by_plane
from keras_w3.io.annotations.qupath import read_geojson
from keras_w3.io.images.orientation import require_same_orientation
from keras_w3.io.images.stack import Stack

logger = logging.getLogger(__name__)


def _read_json(path: Path) -> list[Outline]:
    document = load_json(path)
    return read_labelme(document) if format_of(document) == "labelme" else read_geojson(path)


OUTLINE_READERS = {
    ".zip": read_roi_set,
    ".roi": read_roi,
    ".geojson": read_geojson,
    ".json": _read_json,
    ".csv": read_shapes,
}


def holds_outlines(annotation: Path) -> bool:
    """Return whether this annotation is made of outlines, and is no label image."""
    return annotation.suffix.lower() in OUTLINE_READERS or bool(coco_file_of(annotation))


def read_annotations(path: Path, image: Stack) -> Iterator[tuple[int, Annotation]]:
    """Yield each plane of `image` that a label image or a file of outlines annotates."""
    if holds_outlines(path):
        require_same_orientation(image)
        outlines = read_outlines(path)
        for canvas in {outline.canvas for outline in outlines if outline.canvas}:
            require_same_size(image.plane_shape, image.path, canvas, f"the image of {path}")
        for plane, on_plane in sorted(by_plane(outlines, image, path).items()):
            yield plane, paint(on_plane, image.plane_shape, path)
        return
    with open_masks(path, image.shape) as masks:
        require_same_orientation(image, masks)
        require_same_size(image.shape, image.path, masks.shape, path)
        yield from read_cell_masks(masks)


def read_outlines(path: Path) -> list[Outline]:
    with _parsing(path):
        if coco_file := coco_file_of(path):
            return read_coco(coco_file, path)
        require_small_file(path)
        return OUTLINE_READERS[path.suffix.lower()](path)


def outline_sets_in(file: Path) -> list[Path]:
    """Return `file` if it holds an image's outlines, or an entry for each image if it is COCO's.

    Zips, JSON files and tables of anything else give an empty list.
    """
    suffix = file.suffix.lower()
    try:
        with _parsing(file):
            if suffix == ".json":
                kind = format_of(document := load_json(file))
                return coco_entries(file, document) if kind == "coco" else [file] if kind else []
            if suffix == ".csv":
                return [file] if is_shapes_table(file) else []
    except InputError as error:
        logger.warning("%s Until then, the file is not used as an annotation.", error)
        return []
    return [file] if suffix in OUTLINE_READERS and not is_other_archive(file) else []


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each parser has exceptions of its own for a damaged file.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read ({cause}). Save or export it again.") from error
