"""An OME data set can span TIFF files, each of which lists all of it.

An image belongs to the file that has its first plane.
"""

from pathlib import Path
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPageSeries


def narrowed_metadata(tiff: TiffFile) -> ElementTree.Element | None:
    """Return the OME metadata without the images of other files, or None if it lists no such image.

    tifffile would index every file of the set each time that it opens one.
    """
    try:
        root = ElementTree.fromstring(tiff.ome_metadata or "")
    except ElementTree.ParseError:
        return None
    path = Path(tiff.filehandle.path)

    def is_this_file(uuid: ElementTree.Element) -> bool:
        # A copy is known by its UUID, and a file of Micro-Manager's by its name alone.
        name = uuid.get("FileName", path.name)
        return uuid.text == root.get("UUID") or name.lower() == path.name.lower()

    def lists_this_file(element: ElementTree.Element) -> bool:
        return any(map(is_this_file, element.iterfind(".//{*}UUID")))

    was_renamed = not lists_this_file(root)

    def belongs_elsewhere(image: ElementTree.Element) -> bool:
        first = _first_plane_uuid(image)
        if first is None or is_this_file(first):
            return False
        may_lie_here = was_renamed or lists_this_file(image)
        return not may_lie_here or (path.parent / first.attrib["FileName"]).is_file()

    others = list(filter(belongs_elsewhere, root.findall("{*}Image")))
    for image in others:
        root.remove(image)
    return root if others else None


def _first_plane_uuid(image: ElementTree.Element) -> ElementTree.Element | None:
    for planes in image.iterfind("{*}Pixels/{*}TiffData"):
        if all(planes.get(f"First{axis}", "0") == "0" for axis in "CZT"):
            return planes.find("{*}UUID")
    return None


def begins_here(tiff: TiffFile, series: TiffPageSeries) -> bool:
    """Return whether the first available plane of `series` is in this file.

    Where the first file is missing, the next one has the image, and reports the gap.
    """
    if series.kind != "ome":
        return True
    first = next(page for page in series if page is not None)
    return Path(first.parent.filehandle.path).samefile(tiff.filehandle.path)


def other_files(tiff: TiffFile, series: TiffPageSeries) -> list[Path]:
    pages = series if series.is_multifile else []
    paths = {page.parent.filehandle.path for page in pages if page is not None}
    return sorted(map(Path, paths - {tiff.filehandle.path}))
