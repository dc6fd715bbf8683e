"""Label images: 0 is background, each positive value one cell, and negative is not annotated."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import measure

from keras_w3.errors import InputError
from keras_w3.io.images.formats.opening import open_series
from keras_w3.io.images.planes import require_one_plane
from keras_w3.io.images.series import UNKNOWN
from keras_w3.io.images.stack import Stack
from keras_w3.labels.cells import renumber

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Annotation:
    """`labels` is int32 [H, W], with cells numbered from 1 without gaps and -1 for not annotated.

    `remarks` say where the file could not be taken as it stands. `settled` is bool [H, W]: where
    the file says that all cells are outlined, or that the image is to be ignored.
    """

    path: Path
    labels: np.ndarray
    remarks: list[str]
    settled: np.ndarray

    @property
    def unchecked(self) -> np.ndarray:
        """Where an absent outline may be background or a missed cell, outlines included."""
        cells_meeting_settled = np.unique(self.labels[self.settled])
        has_loose_cells = ((self.labels > 0) & ~np.isin(self.labels, cells_meeting_settled)).any()
        # A cell beyond the regions needs its surroundings, or nothing would say where it ends.
        return ~self.settled & (has_loose_cells | (self.labels >= 0))

    def labels_with_warnings(self) -> np.ndarray:
        for remark in self.remarks:
            logger.warning("%s: %s.", self.path, remark)
        return self.labels


def read_labels(path: Path) -> np.ndarray:
    with open_masks(path) as masks:
        require_one_plane(masks)
        return read_mask(masks, 0).labels_with_warnings()


@contextmanager
def open_masks(path: Path, image_shape: tuple[int, ...] = ()) -> Iterator[Stack]:
    """Masks need not state their axes: planes go with the image's in the order stored."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path}: JPEG changes the values of a mask. Export it as PNG or TIFF.")
    with open_series(path) as found:
        if len(found) == 1:
            series, spare = found[0], ["T", "Z"]
            loose = UNKNOWN + series.guessed * (series.shape == image_shape)
            letters = [
                spare.pop() if axis in loose and size > 1 and spare else axis
                for axis, size in zip(series.axes[::-1], series.shape[::-1], strict=True)
            ]
            masks = Stack(path, replace(series, axes="".join(letters[::-1])))
            if masks.is_rgb or len(masks.channel_names) == 1:
                yield masks
                return
    raise InputError(f"{path}: holds several images or channels. Give one label image.")


def read_cell_masks(masks: Stack) -> Iterator[tuple[int, Annotation]]:
    """Yield each plane as an annotation, and refuse one that cannot be a mask of cells."""
    for plane in range(masks.planes):
        annotation = read_mask(masks, plane)
        require_one_value_per_cell(annotation.labels, masks.path)
        yield plane, annotation


def read_mask(masks: Stack, plane: int) -> Annotation:
    return as_annotation(read_ids(masks, plane), masks.path)


def read_ids(masks: Stack, plane: int) -> np.ndarray:
    """Return the whole numbers [H, W] that a plane stores, with a number for each RGB colour."""
    values = whole_numbers(masks.read(plane, range(len(masks.channel_names))), masks.path)
    return _colours_as_ids(values) if masks.is_rgb else values[..., 0]


def as_annotation(values: np.ndarray, path: Path) -> Annotation:
    """Number the cells of `values` [H, W]. A mask with a single value is split into its parts."""
    labels, in_cell = renumber(values), values > 0
    remarks = []
    if labels.max() == 1:
        components, count = ndimage.label(in_cell)
        labels[in_cell] = components[in_cell]
        if count > 1:
            remarks.append(
                f"has one value for all cells. It was split into {count} connected parts, so cells"
                " that touch are fused. To keep them apart, give each cell its own value"
            )
    return Annotation(path, labels, remarks, settled=labels < 0)


def require_one_value_per_cell(labels: np.ndarray, path: Path) -> None:
    """Refuse a class map, or an image in a mask's place: most of their values are scattered."""
    cells = np.maximum(labels, 0)
    pieces = measure.label(cells)
    cell_of_piece = np.zeros(pieces.max() + 1, np.intp)
    cell_of_piece[pieces] = cells
    areas = np.bincount(cells.ravel())[1:]
    ids = np.arange(len(areas)) + 1
    largest_piece = ndimage.maximum(np.bincount(pieces.ravel()), cell_of_piece, ids)
    if len(ids) and np.mean(3 * largest_piece < areas) >= 0.5:
        raise InputError(
            f"{path}: its values are scattered over many separate pieces."
            " Give a mask with 0 for background and one value for each cell."
        )


def whole_numbers(values: np.ndarray, name: object) -> np.ndarray:
    """Return `values` in an integer type, if that changes none of them."""
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind in "bf" and np.isfinite(values).all() and not (values % 1).any():
        return values.astype(np.int64)
    raise InputError(f"{name}: holds values that are not whole numbers. Give a label image.")


def require_same_size(
    first: tuple[int, ...], first_name: object, second: tuple[int, ...], second_name: object
) -> None:
    if first != second:
        first_size, second_size = ("×".join(map(str, shape[::-1])) for shape in (first, second))
        raise InputError(
            f"{first_name} is {first_size} pixels but {second_name} is {second_size}."
            " Give files of the same field and size."
        )


def _colours_as_ids(colours: np.ndarray) -> np.ndarray:
    """One id per RGB colour, with black or else white as background. Grey keeps its values."""
    if (colours == colours[..., :1]).all():
        return colours[..., 0]
    ids = colours.astype(np.int64) @ [2**32, 2**16, 1]
    is_white = (colours == np.iinfo(colours.dtype).max).all(axis=-1)
    return np.where(is_white & ids.all(), 0, ids)
