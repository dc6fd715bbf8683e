"""Zeiss's CZI. Each scene is a series, and the library stitches its tiles."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from keras_w3.io.images.calibration import Calibration, microns, seconds
from keras_w3.io.images.series import Series

_DIMENSIONS = "Metadata/Information/Image/Dimensions"


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with czi.open_czi(str(path)) as file:
        outer = {
            axis: stop - start
            for axis, (start, stop) in file.total_bounding_box.items()
            if axis not in "YX"
        }
        samples = 3 if any("Bgr" in kind for kind in file.pixel_types.values()) else 1
        scenes = file.scenes_bounding_rectangle_no_pyramid
        scenes = scenes or {None: file.total_bounding_rectangle_no_pyramid}

        def read(scene: int | None, index: tuple[int, ...]) -> np.ndarray:
            area = scenes[scene]
            pixels = file.read(area, dict(zip(outer, index, strict=True)), scene)
            # A grey channel may lie beside colour ones.
            return np.broadcast_to(pixels[..., ::-1], (area.h, area.w, samples))

        metadata = ElementTree.fromstring(file.raw_metadata)
        channels = metadata.findall(f"{_DIMENSIONS}/Channels/Channel")
        yield [
            Series(
                "".join(outer) + "YXS",
                (*outer.values(), area.h, area.w, samples),
                len(outer),
                partial(read, scene),
                _calibration(metadata),
                [channel.get("Name", "") for channel in channels],
            )
            for scene, area in scenes.items()
        ]


def _calibration(metadata: ElementTree.Element) -> Calibration:
    x, y, z = (
        microns(metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m")
        for axis in "XYZ"
    )
    t = seconds(metadata.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment"), "s")
    return Calibration.stated(x, y, z, t)
