"""TIFF: plain, ImageJ's, OME, and the vendors' kinds that tifffile reads, such as LSM and SVS."""

import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPageSeries

from keras_w3.errors import InputError
from keras_w3.io.images.formats.ome_set import begins_here, narrowed_metadata, other_files
from keras_w3.io.images.formats.tiff_colours import as_rgb, is_cmyk, true_colours
from keras_w3.io.images.formats.tiff_metadata import describe_series
from keras_w3.io.images.formats.tiff_previews import find_previews, is_thumbnail_file
from keras_w3.io.images.series import UNKNOWN, Series

_CUT_OFF = "the file is cut off"


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    # Read as OME, Micro-Manager's positions are series, each in its own file.
    open_file = partial(TiffFile, path, is_mmstack=False, is_ndtiff=False)
    with open_file() as tiff:
        if is_thumbnail_file(tiff):
            yield []
        elif (own := narrowed_metadata(tiff)) is None:
            yield _series_in(tiff)
        elif own.find("{*}Image") is None:
            yield []
        else:
            with open_file(omexml=ElementTree.tostring(own, "unicode")) as narrowed:
                yield _series_in(narrowed)


def _series_in(tiff: TiffFile) -> list[Series]:
    _require_all_pages(tiff)
    if tiff.is_bif:
        raise InputError(
            f"{tiff.filehandle.path}: is a BIF, whose tiles overlap, so cells would count twice."
            " Export it stitched, as OME-TIFF."
        )
    found = [
        Series(
            _axes(series),
            series.shape,
            _count_outer_axes(series),
            partial(_read_block, tiff, series),
            calibration,
            channel_names,
            _guessed_axes(tiff, series),
            other_files(tiff, series),
            palette=true_colours(series),
            orientation=int(series.keyframe.tags.valueof("Orientation", 1)),
        )
        for series, (calibration, channel_names), is_preview in zip(
            tiff.series, describe_series(tiff), find_previews(tiff), strict=True
        )
        if not is_preview and begins_here(tiff, series)
    ]
    return [field for each in found for field in _fields(each)] if tiff.is_lsm else found


def _fields(series: Series) -> Iterator[Series]:
    """Split an LSM's tiles (M) and stage positions (P), which are its first axes, into series."""
    count = len(series.axes) - len(series.axes.lstrip("MP"))

    def read(field: tuple[int, ...], index: tuple[int, ...]) -> np.ndarray:
        return series.read_block(field + index)

    axes, shape, outer = series.axes[count:], series.shape[count:], series.outer - count
    for field in np.ndindex(series.shape[:count]):
        yield replace(series, axes=axes, shape=shape, outer=outer, read_block=partial(read, field))


def _require_all_pages(tiff: TiffFile) -> None:
    """Raise ValueError if the file is cut off, as it would otherwise pass for a smaller stack."""
    file, layout = tiff.filehandle, tiff.tiff
    first = tiff.series[0]
    file.seek(tiff.pages.next_page_offset or 0)
    (next_page,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
    declared = (tiff.imagej_metadata or {}).get("images", 1)
    lacks_images = first.kind not in ("imagej", "ome") and len(tiff.pages) < declared
    if next_page + layout.tagnosize > file.size or lacks_images:
        raise ValueError(_CUT_OFF)


def _axes(series: TiffPageSeries) -> str:
    page = series.keyframe
    is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) or is_cmyk(page)
    has_alpha = any(kind != EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples)
    is_one_picture = page.samplesperpixel in ((3, 4) if is_colour else (1 + has_alpha,))
    # tifffile calls the pages of a file without metadata I.
    axes = series.axes.upper().replace("I", UNKNOWN)
    return axes if is_one_picture and page.samplesperpixel > 1 else axes.replace("S", "C")


def _guessed_axes(tiff: TiffFile, series: TiffPageSeries) -> str:
    if series.kind == "imagej":
        # ImageJ calls the planes of any plain stack slices.
        stated = {"spacing", "channels", "frames"} & set(tiff.imagej_metadata or ())
        return "" if stated else "Z"
    # tifffile and scikit-image save an array as RGB if an axis has length 3 or 4.
    page = series.keyframe
    is_bare_array = series.kind == "shaped" and '"axes"' not in page.description
    # Pillow and OpenCV save four channels as RGBA too.
    is_plain_rgba = series.kind != "ome" and page.samplesperpixel == 4 and page.axes[-1] == "S"
    return "S" if (is_bare_array or is_plain_rgba) and not is_cmyk(page) else ""


def _count_outer_axes(series: TiffPageSeries) -> int:
    """Return how many leading axes step through whole pages."""
    before_plane = min(series.axes.upper().index(axis) for axis in "YX")
    return max(
        count
        for count in range(before_plane + 1)
        if math.prod(series.shape[count:]) % series.keyframe.size == 0
    )


def _read_block(tiff: TiffFile, series: TiffPageSeries, index: tuple[int, ...]) -> np.ndarray:
    size = math.prod(series.shape[len(index) :])
    block = int(np.ravel_multi_index(index, series.shape[: len(index)])) if index else 0
    if series.is_truncated and series.dataoffset is not None:
        # Past 4 GB ImageJ writes only the first page's header.
        offset = series.dataoffset + block * size * series.dtype.itemsize
        return tiff.filehandle.read_array(tiff.byteorder + series.dtype.char, size, offset)
    count = size // series.keyframe.size
    pages = [_read_page(series, number) for number in range(block * count, (block + 1) * count)]
    return pages[0] if count == 1 else np.stack(pages)


def _read_page(series: TiffPageSeries, number: int) -> np.ndarray:
    page = series[number]
    # Missing pages and strips would be filled with zeros, without a word.
    if page is None:
        raise ValueError(f"plane {number + 1} is missing, or lies in a file that is missing")
    file = page.parent.filehandle
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file.size:
        raise ValueError(_CUT_OFF)
    with ExitStack() as reopened:
        if file.closed:
            file.open()
            reopened.callback(file.close)
        return as_rgb(page.asarray(), series.keyframe)
