"""Telling a TIFF's images from its thumbnails, slide labels and overviews."""

import logging
import math
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image
from tifffile import TiffFile, TiffPage, TiffPageSeries

from keras_w3.settings import MAX_TRAINING_PIXELS

logger = logging.getLogger(__name__)

_WORDS = "thumbnail|label|macro|overview|preview|map"
_PREVIEW_NAME = re.compile(rf"(slide )?({_WORDS})( image)?", re.IGNORECASE)
_PREVIEW_DESCRIPTION = re.compile(rf"^(slide )?({_WORDS})\b", re.IGNORECASE | re.MULTILINE)
# A small page that correlates with the largest by more than this shows the same field.
MIN_CORRELATION = 0.7


def is_thumbnail_file(tiff: TiffFile) -> bool:
    """Return whether this is a thumbnail that MetaMorph or ImageXpress saved beside an image."""
    is_marked = tiff.is_metaseries and 'value="thumbnail image"' in tiff.pages.first.description
    name = Path(tiff.filehandle.path).stem
    is_named = re.search(r"(?i)_thumb([0-9a-f-]{36})?(_[st]\d+)*$", name)
    return is_marked or bool(is_named and (is_named[1] or tiff.is_metaseries or tiff.is_stk))


def find_previews(tiff: TiffFile) -> list[bool]:
    """Return for each series whether it is a preview. At least one series is not."""
    named = [bool(_PREVIEW_NAME.fullmatch(each.name)) for each in tiff.series]
    if tiff.is_scn:
        overviews = _scn_overviews(tiff)
        named = [each.name in overviews for each in tiff.series]
    if all(named):
        named = [False] * len(named)
    largest = max(
        (each for each, is_named in zip(tiff.series, named, strict=True) if not is_named),
        key=lambda each: (_area(each.keyframe), not each.keyframe.is_reduced),
    )
    read_largest = cache(partial(_grey, largest.keyframe))
    return [
        is_named or (each is not largest and _previews(each, largest, read_largest))
        for each, is_named in zip(tiff.series, named, strict=True)
    ]


def _previews(
    series: TiffPageSeries, largest: TiffPageSeries, read_largest: Callable[[], Image.Image]
) -> bool:
    page, main = series.keyframe, largest.keyframe
    if _area(page) == _area(main):
        return page.is_reduced and not main.is_reduced
    if page.is_reduced or page.is_mask:
        return True
    if _PREVIEW_DESCRIPTION.search(f"{page.description}\n{page.tags.valueof('PageName', '')}"):
        return True
    if series.size != page.size or 2 * _area(page) > _area(main):
        return False
    is_stated = series.kind in ("ome", "scn")
    is_stored_otherwise = not _is_photo(main) or (main.is_tiled and not page.is_tiled)
    is_preview = not is_stated and _is_photo(page) and is_stored_otherwise
    # Rounding may cost a pixel of either side.
    skew = abs(page.imagewidth * main.imagelength - page.imagelength * main.imagewidth)
    if not is_preview and skew <= main.imagewidth + main.imagelength:
        can_compare = _area(main) <= MAX_TRAINING_PIXELS
        is_preview = _is_shrunk(_grey(page), read_largest()) if can_compare else not is_stated
    if is_preview:
        message = "%s: its page of %d×%d pixels is taken for a thumbnail or label, and left out."
        logger.info(message, page.parent.filehandle.path, page.imagewidth, page.imagelength)
    return is_preview


def _is_shrunk(small: Image.Image, large: Image.Image) -> bool:
    """Return whether `small` is `large` with its pixels averaged, or with most of them left out."""
    step = math.ceil(large.width / small.width)
    sampled = Image.fromarray(np.asarray(large)[::step, ::step])
    copies = [each.resize(small.size, Image.Resampling.BOX) for each in (large, sampled)]
    copies.append(large.resize(small.size, Image.Resampling.NEAREST))
    with np.errstate(all="ignore"):
        correlations = np.corrcoef([np.ravel(np.asarray(each)) for each in (small, *copies)])
    return bool((correlations[0, 1:] > MIN_CORRELATION).any())


def _scn_overviews(tiff: TiffFile) -> set[str]:
    """Return the names of the images in a Leica SCN that show the whole slide."""
    return {
        image.get("name", "Unknown")
        for slide in ElementTree.fromstring(tiff.pages.first.description).iterfind("{*}collection")
        for image in slide.iterfind("{*}image")
        for view in image.iterfind("{*}view")
        if all(view.get(size) == slide.get(size) for size in ("sizeX", "sizeY"))
    }


def _grey(page: TiffPage) -> Image.Image:
    others = tuple(at for at, axis in enumerate(page.axes) if axis not in "YX")
    return Image.fromarray(page.asarray().mean(others, np.float32))


def _is_photo(page: TiffPage) -> bool:
    return page.samplesperpixel >= 3 and page.bitspersample == 8


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength
