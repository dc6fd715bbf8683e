"""The colours of a TIFF that stores palette numbers, CMYK or YCbCr in place of RGB."""

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage, TiffPageSeries

from keras_w3.errors import InputError
from keras_w3.io.images.palettes import colours_are_smoother, is_display_table, is_gradient
from keras_w3.settings import MAX_TRAINING_PIXELS

# JPEG's decoders turn YCbCr into RGB, and these leave it.
_PLAIN_COMPRESSIONS = (
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.PACKBITS,
    COMPRESSION.DEFLATE,
    COMPRESSION.ADOBE_DEFLATE,
)


def true_colours(series: TiffPageSeries) -> np.ndarray | None:
    """Return the palette of a picture that was reduced to one, and None for a display table."""
    page = series.keyframe
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None or page.bitspersample > 8:
        return None
    # Some programs fill only the lower of the 16 bits.
    palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    if is_display_table(palette):
        return None
    if series.kind in ("uniform", "generic", "shaped") and not (page.is_imagej or page.is_ome):
        palettes = (each.aspage().tags.valueof("ColorMap") for each in series if each is not None)
        if not all(np.array_equal(each, page.colormap) for each in palettes):
            raise InputError(
                f"{page.parent.filehandle.path}: has a palette of its own on each page."
                " Save it as grey or RGB."
            )
        return palette
    # The files of microscopy programs have display tables of any look. But ImageJ's type
    # "8-bit Color" is a reduced picture, which only its pixels tell apart.
    if is_gradient(palette) or page.ndim != 2 or page.size > MAX_TRAINING_PIXELS:
        return None
    return palette if colours_are_smoother(page.asarray(), palette) else None


def is_cmyk(page: TiffPage) -> bool:
    has_usual_inks = page.tags.valueof("InkSet", 1) == 1 and page.samplesperpixel == 4
    return page.photometric == PHOTOMETRIC.SEPARATED and has_usual_inks


def as_rgb(pixels: np.ndarray, page: TiffPage) -> np.ndarray:
    """Convert a page's pixels, keeping their shape. CMYK becomes opaque RGBA."""
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _PLAIN_COMPRESSIONS
    if not is_cmyk(page) and not (is_ycbcr and page.bitspersample == 8):
        return pixels
    samples = np.moveaxis(pixels, page.axes.index("S"), -1)
    if is_ycbcr:
        colours = np.asarray(
            Image.frombytes("YCbCr", samples.shape[1::-1], samples.tobytes()).convert("RGB")
        )
    else:
        full = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        light = (full - samples) * (1 - samples[..., 3:] / np.float32(full))
        light[..., 3] = full
        colours = (light if full == 1 else np.rint(light)).astype(pixels.dtype)
    return np.moveaxis(colours, -1, page.axes.index("S"))
