"""The pixel size of Operetta and Opera Phenix images, which Harmony exports in an index file."""

from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from tifffile import TiffPage

from keras_w3.io.images.calibration import Calibration, microns

_HARMONY_TAG = 65500
_INDEX_NAMES = ("Index.idx.xml", "Index.xml", "Index.ref.xml")


def is_from_harmony(page: TiffPage) -> bool:
    return "TiffImageDescription" in str(page.tags.valueof(_HARMONY_TAG, ""))


def indexed_calibration(image: Path) -> Calibration | None:
    """Return the calibration from an index in the image's folder or its parent, if one lists it."""
    for folder in image.absolute().parents[:2]:
        for index in filter(Path.is_file, (folder / name for name in _INDEX_NAMES)):
            listed = _read_index(index, index.stat().st_mtime_ns)
            if image.name in listed:
                return listed[image.name]
    return None


def stated_calibration(element: ElementTree.Element) -> Calibration:
    """Read the pixel size below an element of Harmony's XML, or of that in an Opera's FLEX file."""
    steps = (element.find(f".//{{*}}ImageResolution{axis}") for axis in "XY")
    x, y = (0.0 if step is None else microns(step.text, step.get("Unit")) for step in steps)
    return Calibration.stated(x, y)


@lru_cache(maxsize=8)
def _read_index(index: Path, _modified: int) -> dict[str, Calibration]:
    """Return the calibration by file name. An index may list a million images."""
    of_channel, of_image = {}, {}
    try:
        for _, element in ElementTree.iterparse(index):
            kind = element.tag.rpartition("}")[2]
            # Since Harmony 5 the size is stated once for each channel.
            if kind == "Entry" and (stated := stated_calibration(element)).pixel:
                of_channel[element.get("ChannelID")] = stated
            elif kind == "Image" and (url := element.findtext("{*}URL")):
                name = url.replace("\\", "/").rpartition("/")[2]
                of_image[name] = stated_calibration(element), element.findtext("{*}ChannelID")
                element.clear()
    except (ElementTree.ParseError, OSError):
        # The images are intact, and those that a damaged index lacks have no calibration.
        pass
    return {
        name: own if own.pixel else of_channel.get(channel, own)
        for name, (own, channel) in of_image.items()
    }
