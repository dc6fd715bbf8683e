"""The pixel size that a TIFF states."""

from xml.etree import ElementTree

import tifffile

# Inches are left out: a resolution in dots per inch is a print setting, not a calibration.
_MICRONS_PER_UNIT = {
    "nm": 1e-3,
    **dict.fromkeys(("\u00b5m", "\u03bcm", "\\u00b5m", "um", "micron", "microns"), 1.0),
    "mm": 1e3,
}


def tiff_pixel_size(tiff: tifffile.TiffFile) -> float | None:
    """Return a pixel's width in µm from OME or ImageJ metadata, or None."""
    size, unit = 0.0, ""
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        if pixels is not None:
            size = float(pixels.get("PhysicalSizeX", 0))
            unit = pixels.get("PhysicalSizeXUnit", "um")
    elif tiff.imagej_metadata:
        pixels_per_unit = tiff.pages.first.resolution[0]
        size = pixels_per_unit and 1 / pixels_per_unit
        unit = str(tiff.imagej_metadata.get("unit"))
    return size * _MICRONS_PER_UNIT.get(unit.lower(), 0.0) or None
