"""Segmenting one plane, whole or in tiles, through the very signatures that TF Serving offers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from keras_w3.graph.normalisation import BLOCK
from keras_w3.graph.sensitivity import decode_sensitively
from keras_w3.inference.confidence import rate_cells
from keras_w3.inference.kept_maps import MapSource, computed_anew
from keras_w3.inference.tiles import GRID, Stitcher, Tile, Window, cut_tiles
from keras_w3.models.outputs import PROBABILITIES
from keras_w3.runtime.session import Signatures
from keras_w3.settings import HUGE_PLANE, MIN_TILE, TILE, TILE_MARGIN, SegmentOptions

# A listener gets each finished tile's core window, with its probabilities [h, w, 3].
type TileListener = Callable[[Window, np.ndarray], None]


def segment_plane(
    signatures: Signatures,
    image: np.ndarray,
    options: SegmentOptions,
    scale: float,
    rated: bool = False,
    on_tile: TileListener | None = None,
    statistics: np.ndarray | None = None,
    source: MapSource = computed_anew,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of `image` [H, W, C], and each cell's confidence, or 0 unless `rated`.

    Without `statistics` [C, 3], the plane is normalised by its own.
    """
    if statistics is None:
        statistics = plane_statistics(signatures, image, options)
    network = PlaneNetwork(signatures, image.shape, statistics, options, scale, on_tile, source)

    def decode(maps: ArrayLike) -> np.ndarray:
        return signatures.run(f"decode_{options.method}", maps=maps, scale=scale)

    def cells_of(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        maps, more = network.maps(tile, image[tile.window]), options.sensitivity
        labels = np.array(decode_sensitively(decode, maps, more)) if more else decode(maps)
        return labels, rate_cells(labels, maps, scale) if rated else np.zeros(labels.max())

    if len(network.tiles) == 1:
        return cells_of(network.tiles[0])
    stitcher = Stitcher(image.shape)
    for tile in network.tiles:
        stitcher.add(tile, *cells_of(tile))
    return stitcher.finish()


@dataclass(frozen=True)
class PlaneNetwork:
    """The network, set up to run on the tiles of one plane of that `shape`."""

    signatures: Signatures
    shape: tuple[int, ...]
    statistics: ArrayLike
    options: SegmentOptions
    scale: float
    on_tile: TileListener | None
    source: MapSource = computed_anew

    @property
    def tiles(self) -> list[Tile]:
        margin = TILE_MARGIN / self.scale
        usual = TILE / 2 if self.shape[0] * self.shape[1] > HUGE_PLANE else TILE
        side = self.options.tile or max(usual / max(self.scale, 1), 2 * margin, MIN_TILE)
        return cut_tiles(self.shape, side, margin)

    def maps(self, tile: Tile, pixels: ArrayLike) -> np.ndarray:
        """Return the maps [h, w, maps] for the `pixels` of the tile's window."""

        def compute() -> np.ndarray:
            if self.options.flips:
                return self._over_flips(np.asarray(pixels), tile)
            return self._run(pixels, [side.start for side in tile.window])

        maps = self.source(tile, compute)
        if self.on_tile:
            self.on_tile(tile.core, maps[tile.within(tile.core)][..., PROBABILITIES])
        return maps

    def _run(self, image: ArrayLike, origin: list[int]) -> np.ndarray:
        return self.signatures.run(
            "tile_maps", image=image, statistics=self.statistics, scale=self.scale, origin=origin
        )

    def _over_flips(self, image: np.ndarray, tile: Tile) -> np.ndarray:
        total, window = np.float32(0), tile.window
        # Each of these mirrorings and transpositions undoes itself.
        for axes, order in product(((), (0,), (1,), (0, 1)), ((0, 1, 2), (1, 0, 2))):
            origin = [
                self.shape[axis] - window[axis].stop if axis in axes else window[axis].start
                for axis in order[:2]
            ]
            maps = self._run(np.flip(image, axes).transpose(order), origin)
            total = total + np.flip(maps.transpose(order), axes)
        return np.ascontiguousarray(total / 8)


def plane_statistics(
    signatures: Signatures, image: np.ndarray, options: SegmentOptions
) -> np.ndarray:
    """Return the whole plane's statistics [C, 3], without holding all of it as floats."""
    tiles = cut_tiles(image.shape, options.tile or TILE, margin=GRID)
    if len(tiles) == 1:
        return signatures.run("statistics", image=image)
    baseline = signatures.run("baseline", image=image[::BLOCK, ::BLOCK])
    shape, blocks = [max(size // BLOCK, 1) for size in image.shape[:2]], None
    for tile in tiles:
        found = signatures.run("tile_blocks", image=image[tile.window], baseline=baseline)
        core = found[_in_blocks(tile.within(tile.core))]
        if blocks is None:
            blocks = np.empty((*core.shape[:-2], *shape), np.float32)
        blocks[_in_blocks(tile.core)] = core
    assert blocks is not None
    return signatures.run("block_statistics", blocks=blocks, baseline=baseline)


def _in_blocks(window: Window) -> tuple[slice, ...]:
    """Return the index of the same window in an array of blocks [C, 4, h, w]."""
    sides = (slice(side.start // BLOCK, max(side.stop // BLOCK, 1)) for side in window)
    return (*[slice(None)] * 2, *sides)
