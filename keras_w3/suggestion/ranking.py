"""One ranking of places, and one of missed cells, over all images of a folder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from keras_w3.errors import InputError
from keras_w3.io.annotations import read_annotations
from keras_w3.io.channels import Reading
from keras_w3.io.outlines import Outline, Role, fill
from keras_w3.io.pixels import read_picture, require_one_plane
from keras_w3.io.stack import open_stack, require_within_limit
from keras_w3.io.tracing import Rings, rectangle, trace
from keras_w3.settings import MAX_TRAINING_PIXELS
from keras_w3.suggestion.doubt import sight_cells
from keras_w3.suggestion.places import Place, find_places

if TYPE_CHECKING:
    from keras_w3.inference.model import Model

# Beyond this, other views would not even count as the same cell.
MAX_DOUBT_OF_MISSED_CELL = 0.5
# With more, what is left over is the fringe of an outlined cell.
MAX_SHARE_ON_OUTLINES = 0.25


@dataclass(frozen=True)
class FoundCell:
    rings: Rings
    doubt: float


@dataclass(frozen=True)
class Review:
    """An image's best places, and the cells that the model finds and the annotation lacks."""

    image: Path
    is_annotated: bool
    places: list[Place]
    cells: list[FoundCell]


@dataclass(frozen=True)
class Suggestion:
    image: Path
    outline: Outline
    score: float
    cells: int


def review(
    model: "Model",
    image_path: Path,
    annotation_path: Path | None,
    places: int,
    diameter: float | None = None,
    reading: Reading | None = None,
) -> Review:
    record = model.record
    reading = replace(reading or Reading(), inputs=record.inputs)
    with open_stack(image_path, axes=reading.axes) as stack:
        require_one_plane(stack)
        require_within_limit(math.prod(stack.shape), image_path, MAX_TRAINING_PIXELS)
        picture = read_picture(stack, 0, reading.choose(stack))
        outlined = settled = np.zeros(stack.shape, bool)
        if annotation_path is not None:
            ((_, annotation),) = read_annotations(annotation_path, stack)
            outlined, settled = annotation.labels > 0, annotation.settled
    try:
        scale = record.scale_for(diameter, picture.pixel_size)
        segment = partial(model.segment, diameter=diameter, pixel_size=picture.pixel_size)
        views = sight_cells(segment, picture.pixels, outlined | settled)
    except InputError as error:
        raise InputError(f"{image_path}: {error}") from error
    upright = views[0]
    on_outlines = ndimage.mean(outlined, upright.labels, upright.cells)
    # Cut back, or a suggestion would cover a part of the user's own outline.
    rings = dict(trace(upright.labels * ~outlined))
    cells = [
        FoundCell(rings[cell], float(doubt))
        for cell, doubt, overlap in zip(upright.cells, upright.doubt, on_outlines, strict=True)
        if overlap < MAX_SHARE_ON_OUTLINES
    ]
    best_places = find_places(views, record.cell_diameter * record.scale / scale, places)
    return Review(image_path, annotation_path is not None, best_places, cells)


def rank(reviews: Sequence[Review], count: int) -> list[Suggestion]:
    """The best `count` places, and then the cells, surest first.

    Cells that reach into those places are all given, as drafts to correct. Elsewhere only likely
    ones are, and only in annotated images: the others lack every cell.
    """
    everywhere = ((each.image, place) for each in reviews for place in each.places)
    places = sorted(everywhere, key=lambda pair: -pair[1].worth)[:count]
    cells = []
    for each in reviews:
        windows = [place.window for image, place in places if image == each.image]
        for cell in each.cells:
            is_likely = each.is_annotated and cell.doubt < MAX_DOUBT_OF_MISSED_CELL
            if is_likely or any(_reaches_into(cell, window) for window in windows):
                cells.append((each.image, cell))
    cells.sort(key=lambda pair: pair[1].doubt)
    suggestions = []
    for number, (image, place) in enumerate(places, 1):
        outline = Outline(f"Place-{number}", Role.PLACE, rectangle(place.window))
        suggestions.append(Suggestion(image, outline, place.worth, place.cells))
    for number, (image, cell) in enumerate(cells, 1):
        outline = Outline(f"Missed-{number}", Role.CELL, cell.rings)
        suggestions.append(Suggestion(image, outline, 1 - cell.doubt, 1))
    return suggestions


def _reaches_into(cell: FoundCell, window: tuple[slice, ...]) -> bool:
    box, mask = fill(cell.rings, (window[0].stop, window[1].stop))
    top, left = (max(side.start - at.start, 0) for side, at in zip(window, box, strict=True))
    return bool(mask[top:, left:].any())
