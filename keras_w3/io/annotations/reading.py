"""An image's annotation, in whichever form it was saved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotations.imagej import read_roi, read_roi_set
from keras_w3.io.annotations.masks import (
    Annotation,
    open_masks,
    read_cell_masks,
    require_same_size,
)
from keras_w3.io.annotations.outlines import Outline
from keras_w3.io.annotations.painting import paint
from keras_w3.io.annotations.qupath import read_geojson
from keras_w3.io.images.stack import Stack
from keras_w3.settings import MAX_OUTLINE_BYTES

OUTLINE_READERS = {".zip": read_roi_set, ".roi": read_roi, ".geojson": read_geojson}


def read_annotations(path: Path, image: Stack) -> Iterator[tuple[int, Annotation]]:
    """Yield each plane of `image` that a label image, ImageJ ROIs or QuPath GeoJSON annotate."""
    if path.suffix.lower() in OUTLINE_READERS:
        for plane, outlines in sorted(_by_plane(read_outlines(path), image, path).items()):
            yield plane, paint(outlines, image.plane_shape, path)
        return
    with open_masks(path, image.shape) as masks:
        require_same_size(image.shape, image.path, masks.shape, path)
        yield from read_cell_masks(masks)


def read_outlines(path: Path) -> list[Outline]:
    try:
        if path.stat().st_size > MAX_OUTLINE_BYTES:
            raise InputError(f"{path}: has more than {MAX_OUTLINE_BYTES:,} bytes. Split it.")
        return OUTLINE_READERS[path.suffix.lower()](path)
    except InputError:
        raise
    except Exception as error:  # Each parser has exceptions of its own for a damaged file.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read ({cause}). Save or export it again.") from error


def _by_plane(outlines: Sequence[Outline], image: Stack, path: Path) -> dict[int, list[Outline]]:
    if image.planes == 1 or not outlines:
        return {plane: list(outlines) for plane in range(image.planes)}
    groups = defaultdict(list)
    for outline in outlines:
        z, t = outline.plane or (-1, -1)
        # Fiji does not say whether the planes of a plain stack are depth or time.
        index = (t, z) if len(image.shape) == 4 else (max(z, t) if min(z, t) == 0 else -1,)
        if not all(0 <= at < size for at, size in zip(index, image.shape, strict=False)):
            raise InputError(
                f"{path}: outline {outline.name} is on none of the planes of {image.path}."
                " Give the very stack that it was drawn on."
            )
        groups[int(np.ravel_multi_index(index, image.shape[:-2]))].append(outline)
    return groups
