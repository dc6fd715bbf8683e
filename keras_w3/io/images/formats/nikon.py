"""Nikon's ND2. Each stage position is a series."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import nd2
import numpy as np

from keras_w3.io.images.calibration import Calibration
from keras_w3.io.images.series import UNKNOWN, Series


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with nd2.ND2File(path) as file:
        loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
        frame = {axis: file.sizes.get(axis, 1) for axis in "CYXS"}
        outer = {axis: size for axis, size in loops.items() if axis != "P"}

        def read(position: int, index: tuple[int, ...]) -> np.ndarray:
            at = dict(zip(outer, index, strict=True), P=position)
            number = np.ravel_multi_index([0, *(at[axis] for axis in loops)], [1, *loops.values()])
            stored = file.read_frame(number)
            # The library makes up an array of zeros for a frame that the file lacks.
            if stored.flags.writeable and not stored.any():
                raise ValueError(f"frame {number + 1} is missing")
            # The frame is copied, since it is a view of the open file. Colour is stored as BGR.
            return stored.reshape(*frame.values())[..., ::-1].copy()

        sizes, channels = outer | frame, file.metadata.channels or []
        yield [
            Series(
                "".join(sizes).replace("U", UNKNOWN),
                tuple(sizes.values()),
                len(outer),
                partial(read, position),
                _calibration(file),
                [each.channel.name for each in channels],
            )
            for position in range(loops.get("P", 1))
        ]


def _calibration(file: nd2.ND2File) -> Calibration:
    channels = file.metadata.channels
    if not channels:
        return Calibration()
    volume = channels[0].volume
    # An uncalibrated axis has a step of 1.
    x, y, z = np.multiply(volume.axesCalibration, volume.axesCalibrated)
    periods = set()
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            periods.add(loop.parameters.periodMs)
        elif loop.type == "NETimeLoop":
            periods.update(phase.periodMs for phase in loop.parameters.periods)
    return Calibration.stated(x, y, z, periods.pop() / 1000 if len(periods) == 1 else None)
