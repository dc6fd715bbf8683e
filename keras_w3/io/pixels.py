"""The stored values of a 2D TIFF, PNG or JPEG. A palette is for display, and is not applied."""

import math
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from keras_w3.errors import InputError
from keras_w3.io.calibration import tiff_pixel_size
from keras_w3.settings import MAX_PIXELS

TIFF_SUFFIXES = (".tif", ".tiff", ".btf")
READABLE_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg")


@dataclass(frozen=True)
class Picture:
    """`pixels` is [H, W] or RGB [H, W, 3]. `pixel_size` is in µm, where the file states it."""

    pixels: np.ndarray
    pixel_size: float | None = None


def read_picture(path: Path) -> Picture:
    if path.suffix.lower() not in READABLE_SUFFIXES:
        raise InputError(f"{path}: this kind of file is not supported. Save it as TIFF or PNG.")
    try:
        is_tiff = path.suffix.lower() in TIFF_SUFFIXES
        return _read_tiff(path) if is_tiff else Picture(_read_png_or_jpeg(path))
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except Exception as error:  # Each decoder has exceptions of its own for a damaged file.
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read ({cause}). Copy or export it again.") from error


def read_image(path: Path) -> Picture:
    """Read an image of real numbers, to segment or to train on."""
    picture = read_picture(path)
    if picture.pixels.dtype.kind not in "buif":
        raise InputError(f"{path}: holds {picture.pixels.dtype} values. Save it as intensities.")
    return picture


def require_within_limit(pixel_count: float, name: object) -> None:
    if pixel_count > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: object) -> InputError:
    return InputError(f"{name}: has more than {MAX_PIXELS:,} pixels. Cut it into smaller images.")


def _read_tiff(path: Path) -> Picture:
    with tifffile.TiffFile(path) as tiff:
        series, *others = (each for each in tiff.series if not each.keyframe.is_reduced)
        page = series.keyframe
        extra = {
            axis: size
            for axis, size in zip(series.axes, series.shape, strict=True)
            if axis not in "YX" and size > 1
        }
        is_colour = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
        alphas = sum(kind != tifffile.EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples)
        is_one_picture = set(extra) <= {"S"} and (is_colour or extra.get("S", 1) - alphas == 1)
        if others or not is_one_picture:
            content = f"{len(others) + 1} images" if others else f"{series.axes} {series.shape}"
            raise InputError(
                f"{path}: holds {content}, not one 2D image."
                " Save each plane or channel as a file of its own."
            )
        require_within_limit(page.imagelength * page.imagewidth, path)
        # Missing strips would be filled with zeros, without a word.
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > (
            tiff.filehandle.size
        ):
            raise ValueError("the file is cut off")
        pixels = series.asarray()
        if extra:
            pixels = np.moveaxis(pixels, series.axes.index("S"), -1)
        samples = pixels.reshape(page.imagelength, page.imagewidth, math.prod(extra.values()))
        return Picture(_without_alpha(samples), tiff_pixel_size(tiff))


def _read_png_or_jpeg(path: Path) -> np.ndarray:
    with Image.open(path, formats=("PNG", "JPEG")) as image:
        require_within_limit(image.width * image.height, path)
        if image.format == "PNG" and getattr(image, "n_frames", 1) > 1:
            raise InputError(f"{path}: is an animation. Save each frame as a file of its own.")
        if image.format == "PNG" and image.mode in ("RGB", "RGBA", "LA"):
            # Pillow would cut 16-bit colour down to 8 bits.
            return _without_alpha(imagecodecs.png_decode(path.read_bytes()))
        return np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)


def _without_alpha(samples: np.ndarray) -> np.ndarray:
    return samples[..., :3] if samples.shape[-1] >= 3 else samples[..., 0]
