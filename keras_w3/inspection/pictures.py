"""What training makes of each annotation: outlines, classes and weights, side by side."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw
from skimage.transform import resize

from keras_w3.inspection.survey import Field, Survey
from keras_w3.io.atomic import replacing
from keras_w3.io.layout.suffixes import result_name
from keras_w3.labels.cells import cell_centres, diameter_of, network_scale, square_around
from keras_w3.labels.overlay import draw_overlay
from keras_w3.progress import Progress
from keras_w3.settings import BETA_PER_DIAMETER, SIGMA_PER_DIAMETER
from keras_w3.supervision.classes import count_classes, three_classes
from keras_w3.supervision.weights import triplex_weights

# The colours are for background, cell, touching and, at index -1, not annotated.
CLASS_COLOURS = np.array([(0, 0, 0), (0, 114, 178), (240, 228, 66), (110, 110, 110)], np.uint8)
TITLES = (
    "Outlines",
    "Blue: cell. Yellow: touching. Grey: not annotated",
    "Weight in the loss (brighter is more)",
)
MAX_SIDE = 1024
MIN_PANEL_WIDTH, MARGIN = 256, 16


def write_pictures(survey: Survey, folder: Path, progress: Progress) -> None:
    """Draw each field at the scale at which the network would see it. There must be a cell."""
    diameter = float(diameter_of(np.median(survey.areas)))
    scale = network_scale(diameter)
    beta, sigma = (share * diameter * scale for share in (BETA_PER_DIAMETER, SIGMA_PER_DIAMETER))
    counts = count_classes(three_classes(_resized(each.labels, scale)) for each in survey.fields)
    folder.mkdir(parents=True, exist_ok=True)
    for field in progress.over(survey.fields):
        window = _shown_part(field, round(MAX_SIDE / scale))
        labels = _resized(field.labels[window], scale)
        classes = three_classes(labels)
        weights = triplex_weights(classes, counts, beta, sigma)
        panels = [
            draw_overlay(_resized(field.grey[window], scale), labels),
            CLASS_COLOURS[classes],
            colormaps["inferno"](weights / (weights.max() or 1), bytes=True)[..., :3],
        ]
        path = folder / result_name(field.name, "inspect")
        with replacing(path) as file:
            _side_by_side(panels).save(file, "PNG", compress_level=1)


def _shown_part(field: Field, side: int) -> tuple[slice, ...]:
    """Return a window on all of a small image, or else on a square around the most central cell."""
    shape = np.array(field.labels.shape)
    centres = cell_centres(field.labels) if len(field.areas) else shape[None] / 2
    centre = centres[np.linalg.norm(centres - np.median(centres, axis=0), axis=1).argmin()]
    return square_around(centre, side, field.labels.shape)


def _resized(plane: np.ndarray, scale: float) -> np.ndarray:
    shape = np.maximum(np.rint(np.array(plane.shape) * scale), 1)
    return resize(plane, shape, order=0, clip=False, preserve_range=True, anti_aliasing=False)


def _side_by_side(panels: list[np.ndarray]) -> Image.Image:
    height, width, _ = panels[0].shape
    step = max(width, MIN_PANEL_WIDTH) + MARGIN
    page = Image.new("RGB", (len(panels) * step - MARGIN, height + MARGIN), "white")
    for index, (panel, title) in enumerate(zip(panels, TITLES, strict=True)):
        page.paste(Image.fromarray(panel), (index * step, MARGIN))
        ImageDraw.Draw(page).text((index * step + 2, 2), title, "black")
    return page
