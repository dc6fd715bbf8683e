"""Leica's LIF. Tiles that meet are laid out by their stage positions, as one series."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from liffile import LifFile, LifImage
from scipy.sparse.csgraph import connected_components

from keras_w3.io.images.calibration import Calibration, microns, seconds
from keras_w3.io.images.series import Series

# The stage may leave a small gap between the tiles of one mosaic.
MAX_TILE_SPACING = 1.05
_DIMENSION_IDS = {"X": 1, "Y": 2, "Z": 3, "T": 4}


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with LifFile(path) as file:
        # The other entries are FLIM's photon streams, whose pictures follow as separate images.
        images = [image for image in file.images if isinstance(image, LifImage)]
        read_whole = lru_cache(maxsize=1)(lambda image: image.asarray())
        yield [series for image in images for series in _series_of(image, read_whole)]


def _series_of(image: LifImage, read_whole: Callable[[LifImage], np.ndarray]) -> Iterator[Series]:
    frame = image.frames.frame_sizes
    outer = {axis: size for axis, size in image.sizes.items() if axis not in (*frame, "M")}
    calibration, is_padded = _calibration(image), _has_padded_rows(image)
    # Q is a kind of time slice to Leica, and would pass for an unknown axis here.
    axes = "".join(axis[0] for axis in (*outer, *frame)).replace("Q", "C")
    tile_shape = np.array(list(frame.values()))

    def read_tile(index: dict[str, int]) -> np.ndarray:
        if not is_padded:
            return image.frame(out=None, **index)
        if "S" not in frame:
            raise ValueError("its rows of grey pixels are padded")
        # `frame` ignores the padding of RGB rows, and would shear the image.
        return read_whole(image)[tuple(index.get(axis, slice(None)) for axis in image.sizes)]

    def read(corners: dict[int, np.ndarray], shape: np.ndarray, at: tuple[int, ...]) -> np.ndarray:
        mosaic = np.zeros(shape, image.dtype)
        for tile, corner in corners.items():
            index = dict(zip(outer, at, strict=True)) | ({"M": tile} if "M" in image.sizes else {})
            mosaic[tuple(map(slice, corner, corner + tile_shape))] = read_tile(index)
        return mosaic

    for corners in _mosaics(image, calibration):
        shape = np.max(list(corners.values()), axis=0) + tile_shape
        sizes = (*outer.values(), *shape.tolist())
        names = _channel_names(image)
        yield Series(axes, sizes, len(outer), partial(read, corners, shape), calibration, names)


def _calibration(image: LifImage) -> Calibration:
    def step(axis: str) -> tuple[float, str]:
        at = image.coords.get(axis, (0, 0))
        return float(at[1] - at[0]), _dimension(image, axis).get("Unit", "")

    x, y, z = (microns(*step(axis)) for axis in "XYZ")
    return Calibration.stated(x, y, z, seconds(*step("T")))


def _has_padded_rows(image: LifImage) -> bool:
    x, y = (int(_dimension(image, axis).get("BytesInc", 0)) for axis in "XY")
    return bool(x and y % (x * image.sizes.get("X", 1)))


def _dimension(image: LifImage, axis: str) -> dict[str, str]:
    """Return the attributes with which the file describes an axis, if it has that axis."""
    dimensions = "Data/Image/ImageDescription/Dimensions"
    found = image.xml_element.find(f"{dimensions}/*[@DimID='{_DIMENSION_IDS[axis]}']")
    return {} if found is None else found.attrib


def _mosaics(image: LifImage, calibration: Calibration) -> Iterator[dict[int, np.ndarray]]:
    """Group the tiles, each with its corner along the frame's axes."""
    scan, count, frame = image.tilescan, image.sizes.get("M", 1), image.frames.frame_sizes
    if count == 1 or scan is None or len(scan) != count or not (calibration.x and calibration.y):
        yield from ({tile: np.zeros(len(frame), int)} for tile in range(count))
        return
    x, y = (scan["pos_y"], scan["pos_x"]) if scan.swap_xy else (scan["pos_x"], scan["pos_y"])
    pixels = {
        "X": (-x if scan.flip_x else x) * 1e6 / calibration.x,
        "Y": (-y if scan.flip_y else y) * 1e6 / calibration.y,
    }
    corners = np.stack([pixels.get(axis, np.zeros(count)) for axis in frame], axis=1)
    spacing = (np.abs(corners[:, None] - corners) / list(frame.values())).max(axis=-1)
    # Two tiles at the same stage position are separate images.
    groups, group = connected_components((spacing > 0.1) & (spacing < MAX_TILE_SPACING))
    for tiles in (np.flatnonzero(group == number) for number in range(groups)):
        placed = np.rint(corners[tiles] - corners[tiles].min(axis=0)).astype(int)
        yield dict(zip(tiles.tolist(), placed, strict=True))


def _channel_names(image: LifImage) -> list[str]:
    """Return each channel's dye if the file names one, or else the colour in which it is shown."""
    names = []
    for channel in image.xml_element.findall("Data/Image/ImageDescription/Channels/*"):
        dye = channel.findtext("ChannelProperty[Key='DyeName']/Value", "")
        names.append(dye.removeprefix("Leica/") or channel.get("LUTName", ""))
    return names
