"""A model that segments arrays, through the very signatures that TF Serving offers."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_w3.errors import InputError
from keras_w3.graph.normalisation import BLOCK
from keras_w3.inference.confidence import rate_cells
from keras_w3.inference.tiles import GRID, Stitcher, Tile, Window, cut_tiles
from keras_w3.io.model_folder import ModelRecord, damaged, find_version
from keras_w3.io.stack import require_room_to_enlarge
from keras_w3.settings import DEFAULT_METHOD, MIN_TILE, TILE, TILE_MARGIN, Segmenting

# Gets each part of the image once it is done, with its probabilities [h, w, 3].
PartListener = Callable[[Window, np.ndarray], None]


@dataclass(frozen=True)
class Prediction:
    """int32 `labels` [H, W], and `probabilities` [H, W, 3] of background, cell and touching.

    `confidence[i]`, from 0 to 1, is that of the cell labelled i + 1.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    confidence: np.ndarray


class Model:
    def __init__(self, version: Path) -> None:
        self.path = version
        self.record = ModelRecord.read(version)
        try:
            self._saved_model = tf.saved_model.load(str(version))
        except Exception as error:  # Protobuf and TensorFlow raise many kinds for a cut-off file.
            raise damaged(version) from error
        self.signatures = self._saved_model.signatures

    def segment(
        self,
        image: np.ndarray,
        method: str = DEFAULT_METHOD,
        diameter: float | None = None,
        flips: bool = False,
        *,
        pixel_size: float | None = None,
        tile: int | None = None,
    ) -> np.ndarray:
        """Return int32 labels [H, W] for raw intensities [H, W] or [H, W, C].

        C is the model's channel count, and a one-channel model takes RGB and RGBA too.
        `diameter` is the typical cell's in pixels, if it differs from that in training. Without
        it, the image's `pixel_size` in µm rescales it, if the model knows its own.
        `flips` averages the network's output over the image's 8 mirrors and quarter turns.
        """
        return self.find_cells(image, Segmenting(method, diameter, flips, tile), pixel_size)[0]

    def predict(
        self,
        image: np.ndarray,
        method: str = DEFAULT_METHOD,
        diameter: float | None = None,
        flips: bool = False,
        *,
        pixel_size: float | None = None,
        tile: int | None = None,
    ) -> Prediction:
        """Like `segment`, with the class probabilities and each cell's confidence too."""
        options = Segmenting(method, diameter, flips, tile)
        probabilities = np.empty((*self._checked(image).shape[:2], 3), np.float32)
        labels, confidence = self.find_cells(
            image, options, pixel_size, rated=True, on_part=probabilities.__setitem__
        )
        return Prediction(labels, probabilities, confidence)

    def find_cells(
        self,
        image: np.ndarray,
        options: Segmenting,
        pixel_size: float | None = None,
        rated: bool = False,
        on_part: PartListener | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels, and each cell's confidence, which is 0 unless `rated`."""
        image, scale = self._checked(image), self.record.scale_for(options.diameter, pixel_size)
        require_room_to_enlarge(image.shape, scale)
        margin = TILE_MARGIN / scale
        side = options.tile or max(TILE / max(scale, 1), 2 * margin, MIN_TILE)
        tiles, scales = cut_tiles(image.shape, side, margin), tf.constant([scale])
        statistics = self._statistics(image, side)

        def cells_of(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
            maps = self._maps(image, tile.window, statistics, scales, options.flips)
            labels = self.signatures[f"decode_{options.method}"](maps=maps, scale=scales)["labels"]
            labels, maps = np.array(labels)[0], np.asarray(maps)[0]
            if on_part:
                on_part(tile.core, maps[tile.within(tile.core)][..., :3])
            return labels, rate_cells(labels, maps, scale) if rated else np.zeros(labels.max())

        if len(tiles) == 1:
            return cells_of(tiles[0])
        stitcher = Stitcher(image.shape)
        for tile in tiles:
            stitcher.add(tile, *cells_of(tile))
        return stitcher.finish()

    def _statistics(self, image: np.ndarray, side: float) -> tf.Tensor:
        """The whole image's, without ever holding all of it as floats."""
        tiles = cut_tiles(image.shape, side, margin=GRID)
        if len(tiles) == 1:
            return self.signatures["statistics"](image=_as_batch(image))["statistics"]
        baseline = self.signatures["baseline"](image=_as_batch(image[::BLOCK, ::BLOCK]))
        shape = [max(size // BLOCK, 1) for size in image.shape[:2]]
        blocks = np.empty((1, self.record.channels, 4, *shape), np.float32)
        for tile in tiles:
            found = self.signatures["tile_blocks"](image=_as_batch(image[tile.window]), **baseline)
            core = np.asarray(found["blocks"])[_in_blocks(tile.within(tile.core))]
            blocks[_in_blocks(tile.core)] = core
        blocks = tf.constant(blocks)
        return self.signatures["block_statistics"](blocks=blocks, **baseline)["statistics"]

    def _maps(
        self,
        image: np.ndarray,
        window: Window,
        statistics: tf.Tensor,
        scale: tf.Tensor,
        flips: bool,
    ) -> tf.Tensor:
        def maps_at(batch: tf.Tensor, origin: list[int]) -> tf.Tensor:
            given = {"image": batch, "statistics": statistics, "scale": scale}
            if any(origin):
                given["origin"] = tf.constant([origin], float)
                return self.signatures["tile_maps"](**given)["maps"]
            return self.signatures["maps"](**given)["maps"]

        batch, total = _as_batch(image[window]), 0.0
        if not flips:
            return maps_at(batch, [side.start for side in window])
        # Each of these mirrorings and transpositions undoes itself.
        for axes, order in product(([], [1], [2], [1, 2]), ([0, 1, 2, 3], [0, 2, 1, 3])):
            origin = [
                image.shape[axis - 1] - window[axis - 1].stop
                if axis in axes
                else window[axis - 1].start
                for axis in order[1:3]
            ]
            maps = maps_at(tf.transpose(tf.reverse(batch, axes), order), origin)
            total += tf.reverse(tf.transpose(maps, order), axes)
        return total / 8

    def _checked(self, image: np.ndarray) -> np.ndarray:
        image, channels = np.asarray(image), self.record.channels
        allowed = (1, 3, 4) if channels == 1 else (channels,)
        is_plane = image.ndim in (2, 3) and np.atleast_3d(image).shape[-1] in allowed
        if not is_plane or not image.size or image.dtype.kind not in "buif":
            shapes = "[H, W], or [H, W, 3 or 4] for RGB" if channels == 1 else f"[H, W, {channels}]"
            raise InputError(
                f"The image must be real numbers of shape {shapes},"
                f" not {image.dtype} of shape {image.shape}."
            )
        return np.atleast_3d(image)


def load(model: str | os.PathLike[str] | None = None) -> Model:
    """Load the newest version in the folder `model`, one version's folder, or the shipped model."""
    return Model(find_version(None if model is None else Path(model)))


def _as_batch(image: np.ndarray) -> tf.Tensor:
    return tf.constant(np.asarray(image[None], np.float32))


def _in_blocks(window: Window) -> tuple[slice, ...]:
    """The same part of a summary [N, C, 4, h, w]."""
    sides = (slice(side.start // BLOCK, max(side.stop // BLOCK, 1)) for side in window)
    return (*[slice(None)] * 3, *sides)
