"""PNG, JPEG, BMP, WebP and the other formats that Pillow decodes."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile

from keras_w3.errors import InputError
from keras_w3.io.images.palettes import is_display_table
from keras_w3.io.images.series import Series

# Pillow knows these, but they are drawings, icons or data that it does not decode in full.
_NOT_FOR_PILLOW = {
    *("EPS", "WMF", "XBM", "XPM", "XVTHUMB", "CUR", "ICNS", "ICO", "GBR"),
    *("BUFR", "FITS", "GRIB", "HDF5", "IPTC", "MPEG", "TIFF"),
}
# The further frames of these are previews or layers of the first.
_ONE_PICTURE = ("MPO", "PSD")
# Pillow would cut 16-bit colour down to 8 bits.
_FULL_DEPTH_DECODERS = {"PNG": "png_decode", "JPEG2000": "jpeg2k_decode"}


@cache
def format_of_suffix() -> dict[str, str]:
    """Return Pillow's name of each format that is read here, by suffix."""
    known = Image.registered_extensions().items()
    return {suffix: name for suffix, name in known if name in Image.OPEN.keys() - _NOT_FOR_PILLOW}


def read_header(path: Path) -> ImageFile.ImageFile:
    """Open a file by its content, like `Image.open` but without its lower limit on the size."""
    named = format_of_suffix().get(path.suffix.lower())
    with path.open("rb") as file:
        start = file.read(16)
    for name in dict.fromkeys(filter(None, (named, *Image.ID))):
        decoder, has_signature = Image.OPEN[name]
        # Pillow's decoders raise these errors for a file of another format.
        with suppress(SyntaxError, IndexError, TypeError, struct.error):
            is_likely = has_signature(start) if has_signature else name == named
            if is_likely and name not in _NOT_FOR_PILLOW:
                return decoder(str(path), None)  # type: ignore[arg-type]
    raise ValueError("its content is of no known image format")


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with read_header(path) as header:
        if header.format not in _ONE_PICTURE and getattr(header, "is_animated", False):
            raise InputError(f"{path}: is an animation. Save it as a TIFF stack.")
        samples = 4 if header.mode == "RGBA" else 3 if len(header.getbands()) >= 3 else 1
        # The base class reads the header alone, where PNG's method would decode the pixels.
        orientation = Image.Image.getexif(header).get(ExifTags.Base.Orientation, 1)
        series = Series(
            "YXS",
            (header.height, header.width, samples),
            0,
            partial(_read, path, samples),
            guessed="S" if samples == 4 else "",
            palette=_true_colours(header),
            orientation=orientation,
        )
    yield [series]


def _true_colours(header: Image.Image) -> np.ndarray | None:
    if header.mode not in ("P", "PA") or header.palette is None:
        return None
    # The palette is read from a copy, because asking the image itself would decode its pixels.
    swatch = Image.new("P", (1, 1))
    swatch.putpalette(header.palette.palette, header.palette.rawmode or header.palette.mode)
    palette = np.array(swatch.getpalette(), np.uint8).reshape(-1, 3)
    return None if is_display_table(palette) else palette


def _read(path: Path, samples: int, _: tuple[int, ...]) -> np.ndarray:
    with read_header(path) as image:
        if image.format in _FULL_DEPTH_DECODERS and image.mode in ("RGB", "RGBA", "LA"):
            pixels = getattr(imagecodecs, _FULL_DEPTH_DECODERS[image.format])(path.read_bytes())
        elif samples == 3:
            pixels = np.asarray(image.convert("RGB"))
        else:
            pixels = np.atleast_3d(np.asarray(image))
    # Pillow calls 16-bit grey with alpha RGBA.
    return pixels[..., [0, 0, 0, 1]] if pixels.shape[-1] < samples else pixels[..., :samples]
