"""One ranking of places, and one of missed cells, over all images of a folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotations import read_training_pair
from keras_w3.io.outlines import Outline, Role
from keras_w3.io.pixels import read_image
from keras_w3.io.tracing import Rings, rectangle, trace
from keras_w3.suggestion.doubt import sight_cells
from keras_w3.suggestion.places import Place, find_places

if TYPE_CHECKING:
    from keras_w3.inference.model import Model

# Beyond this, other views would not even count as the same cell.
MAX_DOUBT_OF_MISSED_CELL = 0.5


@dataclass(frozen=True)
class FoundCell:
    rings: Rings
    centre: np.ndarray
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


def review(model: "Model", image_path: Path, annotation_path: Path | None, places: int) -> Review:
    if annotation_path is None:
        image = read_image(image_path).pixels
        done = np.zeros(image.shape[:2], bool)
    else:
        picture, annotation = read_training_pair(image_path, annotation_path)
        image, done = picture.pixels, annotation.settled | (annotation.labels > 0)
    try:
        views = sight_cells(model.segment, image, done)
    except InputError as error:
        raise InputError(f"{image_path}: {error}") from error
    upright = views[0]
    # Cut back to what is open, or a suggestion would cover a part of the user's own outline.
    rings = trace(upright.labels * ~done)
    cells = [
        FoundCell(rings[cell], centre, float(doubt))
        for cell, centre, doubt in zip(upright.cells, upright.centres, upright.doubt, strict=True)
    ]
    best_places = find_places(views, model.record.cell_diameter, places)
    return Review(image_path, annotation_path is not None, best_places, cells)


def rank(reviews: Sequence[Review], count: int) -> list[Suggestion]:
    """The best `count` places, and then the cells, surest first.

    Cells in those places are all given, as drafts to correct. Elsewhere only likely ones are, and
    only in annotated images: the others lack every cell.
    """
    everywhere = ((each.image, place) for each in reviews for place in each.places)
    places = sorted(everywhere, key=lambda pair: -pair[1].worth)[:count]
    cells = []
    for each in reviews:
        windows = [place.window for image, place in places if image == each.image]
        for cell in each.cells:
            is_likely = each.is_annotated and cell.doubt < MAX_DOUBT_OF_MISSED_CELL
            if is_likely or any(_holds(window, cell.centre) for window in windows):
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


def _holds(window: tuple[slice, ...], point: np.ndarray) -> bool:
    return all(side.start <= at < side.stop for side, at in zip(window, point, strict=True))
