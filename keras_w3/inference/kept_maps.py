"""The network's latest outputs, so that they can be decoded again with another sensitivity."""

from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np

from keras_w3.inference.tiles import Tile

# This holds the maps of about 50 megapixels.
MAX_KEPT_BYTES = 800_000_000

# A source returns a tile's maps, and is given the function that runs the network for them.
type MapSource = Callable[[Tile, Callable[[], np.ndarray]], np.ndarray]


def computed_anew(_: Tile, compute: Callable[[], np.ndarray]) -> np.ndarray:
    return compute()


class KeptMaps:
    """The maps of one stack's tiles. Past `max_bytes`, those unused for longest are dropped."""

    def __init__(self, max_bytes: int = MAX_KEPT_BYTES) -> None:
        self._maps: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._max_bytes, self.bytes = max_bytes, 0

    def source(self, plane: int, channels: tuple[int, ...]) -> MapSource:
        """Return the source of the maps of those `channels` in that plane."""

        def maps_of(tile: Tile, compute: Callable[[], np.ndarray]) -> np.ndarray:
            key = (plane, channels, *(side.start for side in tile.core))
            if key not in self._maps:
                self._maps[key] = compute()
                self.bytes += self._maps[key].nbytes
            self._maps.move_to_end(key)
            maps = self._maps[key]
            while self.bytes > self._max_bytes:
                self.bytes -= self._maps.popitem(last=False)[1].nbytes
            return maps

        return maps_of
