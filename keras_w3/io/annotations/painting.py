"""From a file's outlines to a label image."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from skimage import measure

from keras_w3.errors import InputError
from keras_w3.io.annotations.masks import Annotation
from keras_w3.io.annotations.outlines import Outline, Patch, Role, fill
from keras_w3.io.annotations.proposals import find_unedited, settle
from keras_w3.labels.cells import renumber


def paint(outlines: Sequence[Outline], shape: tuple[int, ...], path: Path) -> Annotation:
    """Rasterise outlines into an annotation of `shape`.

    Later cells cover earlier ones, and Ignore covers all. If there are Regions, the unmarked pixels
    outside them are not annotated.
    """
    _require_areas_on_one_plane(outlines, shape, path)
    outlines, unchecked = settle(outlines, shape, path)
    areas = [outline for outline in outlines if outline.rings]
    of_role = {role: [outline for outline in areas if outline.role is role] for role in Role}
    patches = {role: [fill(each.rings, shape) for each in of_role[role]] for role in Role}
    cells = patches[Role.CELL]
    enclosed = _count_enclosed(cells, shape)
    for outline, (_, mask), count in zip(of_role[Role.CELL], cells, enclosed, strict=True):
        _require_one_cell(outline, mask, count, path)

    complete_or_ignored = np.zeros(shape, bool)
    labels = np.full(shape, -1 if patches[Role.REGION] else 0, np.int32)
    for window, mask in patches[Role.REGION] + patches[Role.BACKGROUND]:
        labels[window][mask] = 0
        complete_or_ignored[window][mask] = True
    for window, mask in patches[Role.CROWD]:
        labels[window][mask] = -1
        complete_or_ignored[window][mask] = True
    for number, (window, mask) in enumerate(cells, 1):
        labels[window][mask] = number
    left_visible = np.bincount(labels[labels > 0], minlength=len(cells) + 1)[1:]
    for window, mask in patches[Role.IGNORE]:
        labels[window][mask] = -1
        complete_or_ignored[window][mask] = True

    covered = [
        outline
        for outline, (_, mask), visible in zip(of_role[Role.CELL], cells, left_visible, strict=True)
        if 2 * visible < mask.sum()
    ]
    empty = [not mask.any() for _, mask in cells]
    noteworthy = {
        "points or lines, which are left out": [each for each in outlines if not each.rings],
        "outlines that hold no pixel, and are left out": list(compress(of_role[Role.CELL], empty)),
        "outlines marked `iscrowd`, which count as not annotated": of_role[Role.CROWD],
        "outlines that later ones mostly cover": covered,
        "outlines with another inside": list(compress(of_role[Role.CELL], enclosed)),
        "unedited proposals in places that are not marked Done, which are left out": unchecked,
    }
    remarks = [
        f"{what}: {len(found)}, such as {found[0].name}"
        for what, found in noteworthy.items()
        if found
    ]
    is_left = np.bincount(labels[labels > 0], minlength=len(cells) + 1)[1:] > 0
    old = [cell for cell in compress(of_role[Role.CELL], is_left) if cell.is_old_proposal]
    return Annotation(path, renumber(labels), remarks, complete_or_ignored, sum(find_unedited(old)))


def _require_areas_on_one_plane(
    outlines: Sequence[Outline], shape: tuple[int, ...], path: Path
) -> None:
    outlines = [outline for outline in outlines if outline.role not in (Role.PLACE, Role.NUCLEUS)]
    areas = [outline for outline in outlines if outline.rings]
    if outlines and not areas:
        raise InputError(f"{path}: holds only points or lines. Outline cells with an area tool.")
    for outline in areas:
        _require_on_image(outline, shape, path)
    if len({tuple(at or 0 for at in each.plane) for each in areas if each.plane}) > 1:
        raise InputError(
            f"{path}: its outlines were drawn on several planes of a stack. Give that stack."
        )


def _require_on_image(outline: Outline, shape: tuple[int, ...], path: Path) -> None:
    corners = np.concatenate(outline.rings)
    # The test is written so that NaN fails too.
    overlaps = (corners.max(axis=0) >= 0) & (corners.min(axis=0) <= shape[1::-1])
    if not (overlaps.all() and np.abs(corners).max() < 2**31):
        raise InputError(
            f"{path}: outline {outline.name} lies outside the image's {shape[1]}×{shape[0]}"
            " pixels. Give the image that it was drawn on."
        )


def _count_enclosed(patches: Sequence[Patch], shape: tuple[int, ...]) -> list[int]:
    """Return for each patch the number of much smaller ones that lie in it."""
    sizes = np.array([mask.sum() for _, mask in patches])
    smallest_here = np.zeros(shape, np.int32)
    for index in np.argsort(-sizes):
        window, mask = patches[index]
        smallest_here[window][mask] = index
    counts = []
    for (window, mask), size in zip(patches, sizes, strict=True):
        others, shared = np.unique(smallest_here[window][mask], return_counts=True)
        counts.append(int(np.sum((shared >= 0.9 * sizes[others]) & (2 * sizes[others] < size))))
    return counts


def _require_one_cell(outline: Outline, mask: np.ndarray, enclosed: int, path: Path) -> None:
    """Refuse an outline around or of many cells, which would be learnt as one giant cell."""
    if enclosed > 1:
        raise InputError(
            f"{path}: outline {outline.name} encloses {enclosed} others. If every cell in it is"
            " outlined, give it the class (QuPath) or the name (Fiji) Region*. Otherwise delete"
            " it."
        )
    if len(outline.rings) > 1 and mask.any():
        pieces = np.bincount(measure.label(mask)[mask])[1:]
        if 3 * pieces.max() < pieces.sum():
            raise InputError(
                f"{path}: outline {outline.name} is made of {len(pieces)} separate pieces."
                " Split it into one outline for each cell."
            )
