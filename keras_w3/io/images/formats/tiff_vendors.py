"""The calibration and channel names that the makers of microscopes put into their TIFFs."""

import re
from html import unescape
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from keras_w3.io.images.calibration import Calibration, microns
from keras_w3.io.images.formats.harmony import (
    indexed_calibration,
    is_from_harmony,
    stated_calibration,
)

_FLEX_TAG = 65200


def vendor_calibration(tiff: TiffFile) -> Calibration | None:
    """Return the vendor's calibration, or None if there are only the resolution tags to go by."""
    try:
        return _stated_calibration(tiff)
    except ElementTree.ParseError:
        # Programs copy a user's notes into their XML unescaped. The pixels are intact.
        return Calibration()


def _stated_calibration(tiff: TiffFile) -> Calibration | None:
    page = tiff.pages.first
    if lsm := tiff.lsm_metadata:
        x, y, z = (microns(lsm.get(f"VoxelSize{axis}"), "m") for axis in "XYZ")
        return Calibration.stated(x, y, z, lsm.get("TimeIntervall"))
    if metaseries := tiff.metaseries_metadata:
        return _from_metaseries(metaseries.get("PlaneInfo", {}))
    if stk := tiff.stk_metadata:
        return _from_stk(stk)
    if page.is_svs and (size := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description)):
        return Calibration.stated(float(size[1].replace(",", ".")), None)
    if indexed := indexed_calibration(Path(tiff.filehandle.path)):
        return indexed
    # The resolution tags of these two hold the size of the camera's pixels.
    if is_from_harmony(page):
        return Calibration()
    if flex := page.tags.valueof(_FLEX_TAG):
        return stated_calibration(ElementTree.fromstring(flex))
    return None


def vendor_channel_names(tiff: TiffFile, series: TiffPageSeries) -> list[str]:
    if lsm := tiff.lsm_metadata:
        return lsm.get("ChannelColors", {}).get("ColorNames", [])
    if series.kind != "qpi":
        return []
    descriptions = (page.description for page in series if isinstance(page, TiffPage))
    names = (re.search(r"<Name>(.*?)</Name>", description) for description in descriptions)
    return [unescape(name[1]) if name else "" for name in names]


def _from_metaseries(plane: dict[str, Any]) -> Calibration:
    unit = plane.get("spatial-calibration-state") and plane.get("spatial-calibration-units")
    x, y = (microns(plane.get(f"spatial-calibration-{axis}"), unit) for axis in "xy")
    return Calibration.stated(x, y)


def _from_stk(stk: dict[str, Any]) -> Calibration:
    unit = stk.get("SpatialCalibration") and stk.get("CalibrationUnits")
    x, y = (microns(stk.get(f"{axis}Calibration"), unit) for axis in "XY")
    distances = stk.get("ZDistance", [])
    z = microns(np.median(distances), unit) if len(distances) > 1 else None
    return Calibration.stated(x, y, z)
