"""Which files are images, and which reader takes each. tifffile and Pillow name their formats."""

from contextlib import suppress
from pathlib import Path

from tifffile import TIFF

from keras_w3.io.images.formats.pictures import format_of_suffix, read_header

VENDOR_READERS = {".nd2": "nikon", ".czi": "zeiss", ".lif": "leica", ".zarr": "ome_zarr"}
# These count as images, so that each gets an error which says how to convert it. VSI and the raw
# files of cameras begin as a TIFF does, but that part is only a preview.
_UNSUPPORTED = {
    *(".dv", ".r3d", ".ics", ".ims", ".ipl", ".lof", ".xlif", ".obf", ".msr", ".sld", ".zvi"),
    *(".oib", ".oif", ".oir", ".vsi", ".mrxs", ".isyntax", ".vms", ".vmu", ".dcm", ".dcimg"),
    *(".mrc", ".mrcs", ".dm3", ".dm4", ".nii", ".nrrd", ".fits", ".sif", ".spe"),
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".heic", ".jxl"),
}
# These often hold something else, such as DNA sequences, so that only their content counts.
_AMBIGUOUS = {".seq", ".gel", ".avs", ".bw", ".im", ".msp", ".pcd", ".ras", ".rgb"}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_image_file(path: Path) -> bool:
    """Return whether the suffix or content is an image's. It may be damaged or unsupported."""
    if _is_image_suffix(path.suffix):
        return True
    # The likes of x.tif.bak and x.tif~ are backups or unfinished downloads.
    is_copy = _is_image_suffix(Path(path.stem).suffix) or path.name.endswith("~")
    return not is_copy and _reader_by_content(path) is not None


def reader_of(path: Path) -> str | None:
    """Return the name of the module that reads the file, or None if there is none."""
    suffix = path.suffix.lower()
    if suffix in VENDOR_READERS or suffix in _UNSUPPORTED:
        return VENDOR_READERS.get(suffix)
    return _reader_by_content(path) or _reader_by_suffix(suffix)


def _is_image_suffix(suffix: str) -> bool:
    suffix = suffix.lower()
    return suffix in VENDOR_READERS or suffix in _UNSUPPORTED or bool(_reader_by_suffix(suffix))


def _reader_by_suffix(suffix: str) -> str | None:
    if suffix in _AMBIGUOUS:
        return None
    if suffix[1:] in TIFF.FILE_EXTENSIONS:
        return "tiff"
    return "pictures" if suffix in format_of_suffix() else None


def _reader_by_content(path: Path) -> str | None:
    with suppress(Exception):  # Each decoder has exceptions of its own for a foreign file.
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) in _TIFF_SIGNATURES:
                    return "tiff"
            with read_header(path) as header:
                # A note that begins with "P1" and two numbers would pass for one of these.
                return None if header.format == "PPM" else "pictures"
    return None
