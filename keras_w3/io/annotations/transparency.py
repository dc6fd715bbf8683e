"""Masks with an alpha channel, in which what is transparent is background."""

from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from keras_w3.io.images.series import Series


def with_alpha_applied(series: Series, path: Path) -> Series:
    """Set transparent pixels to 0. If all others have one colour, the alpha values are the mask."""
    axis = series.axes.find("S") - series.outer
    if axis < 0:
        return series

    def read_block(index: tuple[int, ...]) -> np.ndarray:
        block = series.read_block(index).reshape(series.shape[series.outer :])
        samples = np.moveaxis(block, axis, -1)
        alpha = samples[..., -1] if samples.shape[-1] in (2, 4) else _png_alpha(path)
        if alpha is None or alpha.min() == alpha.max():
            return block
        is_visible = alpha > 0
        visible = samples[..., : 3 if samples.shape[-1] >= 3 else 1][is_visible]
        values = alpha[..., None] if (visible == visible[0]).all() else samples
        values = np.broadcast_to(values * is_visible[..., None], samples.shape)
        return np.moveaxis(values, -1, axis)

    return replace(series, read_block=read_block)


def _png_alpha(path: Path) -> np.ndarray | None:
    """Return the alpha channel of a PNG, which the reader of images leaves out."""
    with path.open("rb") as file:
        if not imagecodecs.png_check(file.read(8)):
            return None
    with PngImageFile(path) as header:
        has_alpha = header.mode in ("RGBA", "LA")
    return imagecodecs.png_decode(path.read_bytes())[..., -1] if has_alpha else None
