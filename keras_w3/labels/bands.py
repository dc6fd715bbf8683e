"""Going through a huge plane in bands of rows, so that working copies stay small."""

from collections.abc import Iterator

BAND_PIXELS = 2**20


def row_bands(shape: tuple[int, ...]) -> Iterator[slice]:
    rows = max(BAND_PIXELS // shape[1], 1)
    for top in range(0, shape[0], rows):
        yield slice(top, min(top + rows, shape[0]))
