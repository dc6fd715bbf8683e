"""The calibration and channel names that a TIFF states, in OME's way, ImageJ's or another."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from keras_w3.io.images.calibration import Calibration, microns, seconds
from keras_w3.io.images.formats.tiff_vendors import vendor_calibration, vendor_channel_names

# The resolution tags alone are a print setting, unless finer than any printer's.
MAX_PLAIN_PIXEL_MICRONS = 20.0
# Camera software fills them with the size of the sensor's pixels, whatever the objective. These
# are the sizes of common sensors, in µm.
_SENSOR_PIXELS = (3.45, 3.63, 4.25, 4.4, 4.54, 4.6, 4.65, 5.86, 6.45, 6.5, 7.4, 11, 12.9, 13, 16)
_PLAIN_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
# Planes are also labelled by position, as "c:1/3 - title", or by the file that they came from.
_NO_CHANNEL_NAME = re.compile(r"^[czt]:\d+|\.(tiff?|png|jpe?g|nd2|czi|lif)\b", re.IGNORECASE)


def describe_series(tiff: TiffFile) -> Iterator[tuple[Calibration, list[str]]]:
    """Yield the calibration and the channel names of each of the file's series."""
    images = []
    if tiff.ome_metadata and tiff.series[0].kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image")
    if len(images) != len(tiff.series):
        by_name = {image.get("Name", ""): image for image in images}
        images = [by_name[each.name] for each in tiff.series if each.name in by_name]
    for number, series in enumerate(tiff.series):
        if len(images) == len(tiff.series):
            yield _from_ome(images[number].findall("{*}Pixels")[0])
        elif tiff.imagej_metadata:
            yield _from_imagej(tiff.imagej_metadata, series)
        else:
            calibration = vendor_calibration(tiff) or _from_tags(series.keyframe)
            yield calibration, vendor_channel_names(tiff, series)


def _from_ome(pixels: ElementTree.Element) -> tuple[Calibration, list[str]]:
    x, y, z = (
        microns(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "XYZ"
    )
    t = seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    names = [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    return Calibration.stated(x, y, z, t), names


def _from_imagej(metadata: dict[str, Any], series: TiffPageSeries) -> tuple[Calibration, list[str]]:
    unit = metadata.get("unit")
    width, height = _steps(series.keyframe)
    if unit == "um" and series.keyframe.resolutionunit == RESUNIT.CENTIMETER:
        # Micro-Manager writes this pair, and ImageJ goes by the tags' unit.
        width, height = microns(width, "cm"), microns(height, "cm")
    calibration = Calibration.stated(
        microns(width, unit),
        microns(height, metadata.get("yunit", unit)),
        microns(metadata.get("spacing"), metadata.get("zunit", unit)),
        seconds(metadata.get("finterval"), metadata.get("tunit", "s")),
    )
    if unit in (None, "inch"):
        calibration = replace(_from_tags(series.keyframe), t=calibration.t)
    channels = metadata.get("channels", 1)
    labels = metadata.get("Labels", [])[:channels] if channels > 1 else []
    names = [label.partition("\n")[0] for label in labels]
    return calibration, [] if any(map(_NO_CHANNEL_NAME.search, names)) else names


def _from_tags(page: TiffPage) -> Calibration:
    x, y = (microns(step, _PLAIN_UNITS.get(page.resolutionunit)) for step in _steps(page))
    is_sensor = any(math.isclose(x, size, rel_tol=1e-3) for size in _SENSOR_PIXELS)
    return Calibration() if is_sensor or x >= MAX_PLAIN_PIXEL_MICRONS else Calibration.stated(x, y)


def _steps(page: TiffPage) -> list[float]:
    fractions = (page.tags.valueof(tag, (1, 1)) for tag in ("XResolution", "YResolution"))
    return [units / pixels if pixels else 0.0 for pixels, units in fractions]
