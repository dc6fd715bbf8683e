"""OME-Zarr at full resolution. Each field of a plate or a converted file is a series."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from keras_w3.errors import InputError
from keras_w3.io.images.calibration import Calibration, microns, seconds
from keras_w3.io.images.series import UNKNOWN, Series


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    root = zarr.open(str(path), mode="r")
    found = list(_series_in(root)) if isinstance(root, zarr.Group) else []
    if not found:
        raise InputError(f"{path}: has no OME-Zarr metadata. Save it as OME-Zarr or TIFF.")
    yield found


def _series_in(group: zarr.Group) -> Iterator[Series]:
    attributes: dict[str, Any] = group.attrs.asdict()
    attributes = attributes.get("ome", attributes)
    if "multiscales" in attributes:
        yield _series(group, attributes)
        return
    # Names are sorted by length first, so that field 10 follows field 9.
    for name, child in sorted(group.groups(), key=lambda pair: (len(pair[0]), pair[0])):
        if name != "labels":
            yield from _series_in(child)


def _series(group: zarr.Group, attributes: dict[str, Any]) -> Series:
    pyramid = attributes["multiscales"][0]
    level = pyramid["datasets"][0]
    array = group[level["path"]]
    if not isinstance(array, zarr.Array):
        raise ValueError(f"{level['path']} is not an array")
    # Before version 0.4 axes were bare names, or always these five.
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    letters = "".join(map(_letter, axes))
    scale = np.ones(array.ndim)
    for each in (level, pyramid):
        for transformation in each.get("coordinateTransformations", []):
            scale *= transformation.get("scale", 1)
    steps = {
        letter: (seconds if letter == "T" else microns)(step, axis.get("unit"))
        for letter, step, axis in zip(letters, scale, axes, strict=True)
    }
    channels = attributes.get("omero", {}).get("channels", [])
    return Series(
        letters,
        array.shape,
        min(letters.index("Y"), letters.index("X")),
        lambda index: np.asarray(array[index]),
        Calibration.stated(*map(steps.get, "XYZT")),
        [channel.get("label", "") for channel in channels],
        part=group.path,
    )


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    named = name if re.fullmatch("[TCZYX]", name) else UNKNOWN
    return {"time": "T", "channel": "C"}.get(axis.get("type", ""), named)
