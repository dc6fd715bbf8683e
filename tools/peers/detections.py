"""From a detector's boxes and soft masks to a label image, with a decision rule for each box."""

from typing import NamedTuple

import numpy as np


class Detections(NamedTuple):
    """`boxes` [N, 4] as left, top, right and bottom, `scores` [N], and `masks` [N, M, M].

    Pixel centres lie at whole numbers, as in torchvision's mask targets. A mask fills its box.
    """

    boxes: np.ndarray
    scores: np.ndarray
    masks: np.ndarray


class BoxedCells:
    """Each detection's probability map at the pixels of an image of that `shape`.

    The detector saw the image resized by `scale`. The maps lie one below the other in `sheet`,
    framed by background, so that one call of a rule decodes every box on its own.
    """

    def __init__(self, found: Detections, shape: tuple[int, ...], scale: float = 1.0) -> None:
        order = np.argsort(-found.scores, kind="stable")
        self.shape, self.scores = shape, found.scores[order]
        self.windows: list[tuple[tuple[slice, slice], tuple[slice, slice]]] = []
        boxes, maps, row = (found.boxes[order] + 0.5) / scale - 0.5, [], 1
        for (left, top, right, bottom), mask in zip(boxes, found.masks[order], strict=True):
            rows, down = _interpolation(top, bottom, len(mask), shape[0])
            columns, across = _interpolation(left, right, len(mask), shape[1])
            maps.append(down @ mask @ across.T)
            in_sheet = slice(row, row + len(down)), slice(1, 1 + len(across))
            self.windows.append(((rows, columns), in_sheet))
            row += len(down) + 1
        width = max((each.shape[1] for each in maps), default=0)
        self.sheet = np.zeros((row, width + 2), np.float32)
        for (_, in_sheet), each in zip(self.windows, maps, strict=True):
            self.sheet[in_sheet] = each

    def maps(self) -> np.ndarray:
        """Return the sheet's probabilities of background, cell and touching. The last is 0."""
        return np.dstack([1 - self.sheet, self.sheet, np.zeros_like(self.sheet)])

    def labels(self, is_cell: np.ndarray, min_score: float, min_free: float) -> np.ndarray:
        """Paste into the image those pixels of the sheet that a rule has decided are cell.

        Overlaps are resolved as in Kirillov et al. 2019. Cells take their pixels in the order of
        their scores, and one is dropped if less than the share `min_free` of it is still free.
        """
        labels = np.zeros(self.shape, np.int32)
        confident = self.windows[: np.count_nonzero(self.scores >= min_score)]
        for label, (in_image, in_sheet) in enumerate(confident, 1):
            free = is_cell[in_sheet] & (labels[in_image] == 0)
            if free.sum() >= min_free * is_cell[in_sheet].sum():
                labels[in_image][free] = label
        return labels


def _interpolation(start: float, stop: float, bins: int, size: int) -> tuple[slice, np.ndarray]:
    """Return the pixels from `start` to `stop`, and their linear weights [pixels, bins]."""
    first = max(int(np.ceil(start)), 0)
    pixels = np.arange(first, min(int(np.floor(stop)) + 1, size))
    positions = np.clip((pixels - start) / (stop - start) * bins - 0.5, 0, bins - 1)
    weights = np.maximum(1 - abs(positions[:, None] - np.arange(bins)), 0)
    return slice(first, first + len(pixels)), weights
