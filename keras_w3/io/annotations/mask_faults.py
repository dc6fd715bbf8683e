"""Refusing label images that cannot have been meant as one value for each cell."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import measure

from keras_w3.errors import InputError
from keras_w3.labels.cells import diameter_of
from keras_w3.labels.pieces import Pieces, contacts, find_pieces, hollow_cells

# A piece or a hole with fewer pixels may be a slip of the brush.
MIN_AREA = 12
MAX_LINE_WIDTH = 6
MIN_BLENDED_SPECKS = 30
# This many cells with the same fault are no accident.
MANY = 5


@dataclass(frozen=True)
class _Mask:
    """A label image with the measurements that the checks share.

    `cells` has 0 where there is none. `area` is indexed by cell, so its entry 0 is the rest.
    `piece` and `neighbour` are the pieces on the two sides of each pixel edge between pieces.
    """

    cells: np.ndarray
    area: np.ndarray
    pieces: Pieces
    piece: np.ndarray
    neighbour: np.ndarray
    has_few_values: bool

    @property
    def count(self) -> int:
        return len(self.area) - 1


def require_no_signed_overflow(ids: np.ndarray, name: object) -> None:
    """Raise InputError if stored `ids` have run past the end of a signed type."""
    if any(ids.min() == -limit and ids.max() == limit - 1 for limit in (2**7, 2**15)):
        raise InputError(
            f"{name}: its values run from {ids.min()} to {ids.max()}, so they have overflowed a"
            " signed number type. Export it again as unsigned 16-bit or as 32-bit numbers."
        )


def require_one_value_per_cell(
    labels: np.ndarray, name: object, has_few_values: bool = False
) -> None:
    """Raise InputError if `labels` [H, W], numbered without gaps, show something else than cells.

    Only the shapes count, so that a faint or unusual image never gets its annotation refused.
    `has_few_values` says that the mask is in colours, or reaches the end of its number type.
    """
    cells = np.maximum(labels, 0)
    if not cells.any():
        return
    pieces = find_pieces(cells)
    areas, (piece, neighbour) = np.bincount(cells.ravel()), contacts(pieces.labels)
    mask = _Mask(cells, areas, pieces, piece, neighbour, has_few_values)
    # An earlier fault often looks like a later one too.
    for find in (_blended, _scattered, _unfilled, _background, _borders, _reused):
        if fault := find(mask):
            raise InputError(f"{name}: {fault}")


def require_not_an_image(cells: np.ndarray, name: object) -> None:
    """Raise InputError if `cells`, numbered without gaps, are as scattered as intensities are."""
    if cells.max() >= MANY and _is_scattered(find_pieces(cells), np.bincount(cells.ravel())):
        raise InputError(
            f"{name}: looks like an image, and not like labels. Give the labels first."
        )


def _is_scattered(pieces: Pieces, area: np.ndarray) -> bool:
    return bool(np.mean((3 * pieces.largest_of_each_cell() < area)[1:]) >= 0.5)


def _blended(mask: _Mask) -> str | None:
    """Report the fringe of thin pieces with blended values that interpolation leaves on cells."""
    area = mask.pieces.area
    edges = np.bincount(mask.piece, minlength=len(area))
    is_piece = np.arange(len(area)) > 0
    # A piece is at most about two pixels wide if it has as many edges as pixels.
    is_thin, is_solid = is_piece & (edges >= area), is_piece & (edges < area)
    beside_solid = mask.neighbour[is_solid[mask.piece]]
    if (
        is_thin.sum() > 3 * is_solid.sum() + MIN_BLENDED_SPECKS
        and 4 * area[is_solid].sum() > area[is_thin].sum()
        and is_thin[beside_solid].mean() > 0.3
    ):
        return (
            f"has {is_thin.sum()} specks of blended values around its cells, which happens when a"
            " mask is resized, smoothed or saved as a JPEG. Export it again, and resize it only"
            " with nearest-neighbour interpolation."
        )
    return None


def _scattered(mask: _Mask) -> str | None:
    """Report values that are scattered all over the mask, as in a class map or a raw image."""
    if _is_scattered(mask.pieces, mask.area):
        return (
            "its values are scattered over many separate pieces, as in a class map, a raw image or"
            " a mask that was once a JPEG. Give a mask with 0 for background and one value for each"
            " cell, in 16 bits or more if there are over 255 cells."
        )
    return None


def _unfilled(mask: _Mask) -> str | None:
    """Report a mask that consists mostly of lines that enclose nothing but background."""
    piece, cells, area = mask.piece, mask.cells, mask.area
    if 2 * area[1:].sum() > MAX_LINE_WIDTH * np.count_nonzero(piece):
        return None
    if not (piece.astype(bool) & mask.neighbour.astype(bool)).any():
        # Splitting a binary mask breaks a fine line wherever it takes a diagonal step.
        cells = measure.label(cells > 0)
        area = np.bincount(cells.ravel())
    if 2 * area[hollow_cells(cells, area) & (area >= MIN_AREA)].sum() > area[1:].sum():
        return (
            "holds the borders of cells, and not their areas. Fill the outlines, so that each cell"
            " has a value of its own and the background has 0."
        )
    return None


def _background(mask: _Mask) -> str | None:
    """Report a background that is not 0.

    It shows as a largest cell that reaches the image's sides, with the real cells within or beside
    it.
    """
    cell = int(mask.area[1:].argmax()) + 1
    inside = mask.cells == cell
    sides = [inside[0], inside[-1], inside[:, 0], inside[:, -1]]
    reached = sum(side.any() for side in sides)
    if reached < 2:
        return None
    rest = measure.label(~inside, connectivity=1)
    holes = np.bincount(rest.ravel())
    holes[np.r_[0, rest[0], rest[-1], rest[:, 0], rest[:, -1]]] = 0
    hole_count = np.count_nonzero(holes >= MIN_AREA)
    surrounds = (hole_count > 0 and np.concatenate(sides).mean() > 0.5) or (
        hole_count >= MANY and reached >= 3
    )
    # Beside a sheet of cells the background has no holes, but it has the first or the last value.
    takes_place_of_zero = (
        not mask.area[0]
        and cell in (1, mask.count)
        and mask.area[cell] > max(20 * np.median(mask.area[1:]), inside.size / 4)
    )
    # Borders that have merged into one net surround the cells as well.
    if (surrounds or takes_place_of_zero) and not (inside.mean() < 0.5 and _borders(mask)):
        return (
            f"one value covers {inside.mean():.0%} of the image and surrounds the rest, so its"
            " background is not 0. Set the background to 0, or invert the mask if it is white,"
            " and give each cell a value of its own."
        )
    return None


def _borders(mask: _Mask) -> str | None:
    """Report a border value, which surrounds most cells or lies in many pieces between them."""
    cell, neighbour = mask.pieces.cell[mask.piece], mask.pieces.cell[mask.neighbour]
    touching = (cell > 0) & (neighbour > 0)
    if not touching.any():
        return None
    edges = np.bincount(cell, minlength=len(mask.area))
    # The suspect touches other cells most. Of two that touch only each other, it is the outer one.
    suspect = np.lexsort([edges, np.bincount(cell[touching], minlength=len(edges))])[-1]
    shared = np.bincount(cell[touching & (neighbour == suspect)], minlength=len(mask.area))
    is_wrapped = 2 * shared > edges
    wrapped = np.count_nonzero(is_wrapped & (mask.area >= MIN_AREA))
    is_line = 2 * mask.area[suspect] <= MAX_LINE_WIDTH * edges[suspect]
    is_scattered = 3 * mask.pieces.largest_of_each_cell()[suspect] < mask.area[suspect]
    # A few cells within a broad one may be its nuclei.
    surrounds = wrapped >= (1 if is_line else MANY) and 2 * wrapped >= mask.count - 1
    if surrounds or (is_scattered and np.count_nonzero(shared) >= 2 * MANY):
        return (
            f"one value lies around or between {np.count_nonzero(shared)} cells, so it marks their"
            " borders or the background, as 255 often does. Set that value to 0, or to -1 for"
            " not annotated."
        )
    return None


def _reused(mask: _Mask) -> str | None:
    """Report distant cells that share a value, because the number type or the colours ran out."""
    if not mask.has_few_values:
        return None
    pieces = mask.pieces
    smallest = max(MIN_AREA, np.median(pieces.largest_of_each_cell()[1:]) / 4)
    is_cell_sized = (pieces.area >= smallest) & (pieces.cell > 0)
    counts = np.bincount(pieces.cell[is_cell_sized], minlength=len(mask.area))
    if counts.max() < 2:
        return None
    boxes = ndimage.find_objects(pieces.labels)
    numbers = np.flatnonzero(is_cell_sized & (counts[pieces.cell] > 1))
    spans = np.array([[(side.start, side.stop) for side in boxes[n - 1]] for n in numbers])
    last_start, first_stop = np.zeros((len(counts), 2)), np.full((len(counts), 2), np.inf)
    np.maximum.at(last_start, pieces.cell[numbers], spans[..., 0])
    np.minimum.at(first_stop, pieces.cell[numbers], spans[..., 1])
    # The parts of a cell that another one covers lie close together.
    is_reused = (last_start - first_stop).max(axis=1) > 1.5 * diameter_of(mask.area)
    reused = np.count_nonzero(is_reused)
    # A cast that only just overflows wraps around to the first value, or clips to the last.
    is_full = mask.count in (2**8 - 1, 2**16 - 1)
    if reused >= MANY or (is_full and (is_reused[1] or is_reused[-1])):
        return (
            f"gives one value to cells that lie far apart ({reused} of its {mask.count} values), as"
            " when over 255 cells are saved in 8 bits or colours repeat. Export it again with one"
            " value for each cell, in 16 or 32 bits."
        )
    return None
