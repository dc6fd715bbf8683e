"""Segmenting one plane, whole or in tiles, through the very signatures that TF Serving offers."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
import tensorflow as tf

from keras_w3.graph.normalisation import BLOCK
from keras_w3.inference.confidence import rate_cells
from keras_w3.inference.tiles import GRID, Stitcher, Tile, Window, cut_tiles
from keras_w3.models.outputs import PROBABILITIES
from keras_w3.settings import MIN_TILE, TILE, TILE_MARGIN, SegmentOptions

Signatures = Mapping[str, Callable[..., dict[str, tf.Tensor]]]
# A listener gets each finished tile's core window, with its probabilities [h, w, 3].
TileListener = Callable[[Window, np.ndarray], None]


def segment_plane(
    signatures: Signatures,
    image: np.ndarray,
    options: SegmentOptions,
    scale: float,
    rated: bool = False,
    on_tile: TileListener | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of `image` [H, W, C], and each cell's confidence, or 0 unless `rated`."""
    margin = TILE_MARGIN / scale
    side = options.tile or max(TILE / max(scale, 1), 2 * margin, MIN_TILE)
    tiles, scales = cut_tiles(image.shape, side, margin), tf.constant([scale])
    statistics = _statistics(signatures, image, side)

    def cells_of(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        maps = _maps(signatures, image, tile.window, statistics, scales, options.flips)
        labels = signatures[f"decode_{options.method}"](maps=maps, scale=scales)["labels"]
        labels, maps = np.array(labels)[0], np.asarray(maps)[0]
        if on_tile:
            on_tile(tile.core, maps[tile.within(tile.core)][..., PROBABILITIES])
        return labels, rate_cells(labels, maps, scale) if rated else np.zeros(labels.max())

    if len(tiles) == 1:
        return cells_of(tiles[0])
    stitcher = Stitcher(image.shape)
    for tile in tiles:
        stitcher.add(tile, *cells_of(tile))
    return stitcher.finish()


def _statistics(signatures: Signatures, image: np.ndarray, side: float) -> tf.Tensor:
    """Return the whole image's offset and contrast, without holding all of it as floats."""
    tiles = cut_tiles(image.shape, side, margin=GRID)
    if len(tiles) == 1:
        return signatures["statistics"](image=_as_batch(image))["statistics"]
    baseline = signatures["baseline"](image=_as_batch(image[::BLOCK, ::BLOCK]))
    shape, blocks = [max(size // BLOCK, 1) for size in image.shape[:2]], None
    for tile in tiles:
        found = signatures["tile_blocks"](image=_as_batch(image[tile.window]), **baseline)
        core = np.asarray(found["blocks"])[_in_blocks(tile.within(tile.core))]
        if blocks is None:
            blocks = np.empty((*core.shape[:-2], *shape), np.float32)
        blocks[_in_blocks(tile.core)] = core
    blocks = tf.constant(blocks)
    return signatures["block_statistics"](blocks=blocks, **baseline)["statistics"]


def _maps(
    signatures: Signatures,
    image: np.ndarray,
    window: Window,
    statistics: tf.Tensor,
    scale: tf.Tensor,
    flips: bool,
) -> tf.Tensor:
    def maps_at(batch: tf.Tensor, origin: list[int]) -> tf.Tensor:
        given = {"image": batch, "statistics": statistics, "scale": scale}
        if any(origin):
            return signatures["tile_maps"](**given, origin=tf.constant([origin], float))["maps"]
        return signatures["maps"](**given)["maps"]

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


def _as_batch(image: np.ndarray) -> tf.Tensor:
    return tf.constant(np.asarray(image[None], np.float32))


def _in_blocks(window: Window) -> tuple[slice, ...]:
    """Return the index of the same window in an array of blocks [N, C, 4, h, w]."""
    sides = (slice(side.start // BLOCK, max(side.stop // BLOCK, 1)) for side in window)
    return (*[slice(None)] * 3, *sides)
