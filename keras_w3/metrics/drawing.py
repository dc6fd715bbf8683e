"""A picture of where a prediction goes wrong."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage.segmentation import find_boundaries

from keras_w3.io.atomic import replacing
from keras_w3.labels.cells import renumber
from keras_w3.labels.overlap import find_overlaps
from keras_w3.metrics.mistakes import find_mistakes

# These are Okabe and Ito's colours, which stay distinct with any colour vision.
COLOURS = {
    "matched": (90, 90, 90),
    "merged": (213, 94, 0),
    "split": (240, 228, 66),
    "misshapen": (0, 158, 115),
    "missed": (0, 114, 178),
    "spurious": (204, 121, 167),
}
LEGEND_ENTRY = (68, 16)


def draw_mistakes(predicted: np.ndarray, truth: np.ndarray, partial: bool = False) -> np.ndarray:
    """Return uint8 [H, W, 3]: cells filled by kind of mistake, under the predicted outlines."""
    picture = np.zeros((*truth.shape, 3), np.uint8)
    picture[truth > 0] = COLOURS["matched"]
    true_cells, predicted_cells = renumber(truth) - 1, renumber(predicted) - 1
    for kind, is_of_kind in find_mistakes(find_overlaps(predicted, truth)).items():
        if partial and kind == "spurious":
            continue
        cells = predicted_cells if kind == "spurious" else true_cells
        picture[np.isin(cells, np.flatnonzero(is_of_kind))] = COLOURS[kind]
    outline = find_boundaries(predicted, mode="inner") & (predicted > 0)
    # White would not show on yellow.
    picture[outline] = np.where(
        (picture[outline] == COLOURS["split"]).all(-1, keepdims=True), 0, 255
    )
    return picture


def write_mistakes(path: Path, predicted: np.ndarray, truth: np.ndarray, partial: bool) -> None:
    """Write the picture of `draw_mistakes` as a PNG, with a legend below it."""
    (height, width), (entry_width, entry_height) = truth.shape, LEGEND_ENTRY
    page = Image.new("RGB", (max(width, entry_width * len(COLOURS)), height + entry_height))
    page.paste(Image.fromarray(draw_mistakes(predicted, truth, partial)))
    pen = ImageDraw.Draw(page)
    for index, (kind, colour) in enumerate(COLOURS.items()):
        left = index * entry_width
        pen.rectangle((left + 2, height + 4, left + 10, height + 12), colour)
        pen.text((left + 14, height + 2), kind)
    with replacing(path) as file:
        page.save(file, "PNG")
