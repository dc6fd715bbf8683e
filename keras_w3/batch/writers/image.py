"""All the results of one image, written plane after plane into a folder of drafts."""

import base64
import io
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from keras_w3.analysis.table import measure_channels
from keras_w3.batch.writers.cell_files import CellFiles
from keras_w3.batch.writers.tiff_stacks import PlaneSpool, ProbabilityFile
from keras_w3.io.images.stack import Stack
from keras_w3.labels.measures import Columns, measure_shapes
from keras_w3.labels.overlay import PALETTE, draw_overlay, overlay_indices

THUMBNAIL_SIDE = 256


class ResultWriter:
    """Writes the result files of one image.

    `paths` has a file for "masks" and for each extra output. `channels` went to the network.
    """

    def __init__(
        self, paths: Mapping[str, Path], name: str, image: Stack, channels: tuple[int, ...]
    ) -> None:
        self._paths, self._image, self._channels = paths, image, channels
        self.cells, self.thumbnail = 0, ""
        self._needs_measures = "table" in paths or "geojson" in paths
        self.probabilities = None
        if "probabilities" in paths:
            self.probabilities = ProbabilityFile(paths["probabilities"], image)
        self._labels = PlaneSpool(paths["masks"], image)
        self._overlays = None
        if "overlay" in paths and image.planes > 1:
            self._overlays = PlaneSpool(paths["overlay"], image)
        self._cell_files = CellFiles(paths, name, image)

    def add(
        self, plane: int, pixels: np.ndarray, labels: np.ndarray, confidence: np.ndarray
    ) -> None:
        self.cells += len(confidence)
        self._labels.add(labels)
        if self._overlays:
            self._overlays.add(overlay_indices(pixels, labels))
        elif "overlay" in self._paths:
            picture = Image.fromarray(overlay_indices(pixels, labels))
            picture.putpalette(PALETTE.tobytes())
            picture.save(self._paths["overlay"], "PNG", compress_level=1)
        columns: Columns = {}
        if self._needs_measures:
            columns = measure_shapes(labels, self._image.calibration.pixel)
            columns["confidence"] = confidence
            at_hand = dict(zip(self._channels, np.moveaxis(pixels, -1, 0), strict=True))
            columns |= measure_channels(labels, self._image, plane, at_hand)
        self._cell_files.add(plane, labels, columns)
        if not self.thumbnail or plane == self._image.planes // 2:
            self.thumbnail = _thumbnail(pixels, labels)

    def finish(self) -> None:
        self.close()
        self._labels.write()
        if self._overlays:
            self._overlays.write(PALETTE)

    def close(self) -> None:
        self._cell_files.close()


def _thumbnail(pixels: np.ndarray, labels: np.ndarray) -> str:
    """Return the overlay as a small JPEG in base 64.

    It is drawn at twice the size, or small cells would be all outline.
    """
    step = math.ceil(max(labels.shape) / (2 * THUMBNAIL_SIDE))
    picture = Image.fromarray(draw_overlay(pixels[::step, ::step], labels[::step, ::step]))
    # Pillow's own thumbnail rounds the short side of a long strip down to nothing.
    shrink = max(max(picture.size) / THUMBNAIL_SIDE, 1)
    picture = picture.resize([max(round(side / shrink), 1) for side in picture.size])
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=70, subsampling=0)
    return base64.b64encode(file.getvalue()).decode()
