"""PNG and JPEG. A palette is for display, and is not applied."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from keras_w3.errors import InputError
from keras_w3.io.images.series import Series


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with path.open("rb") as file:
        start = file.read(4)
    is_png = start == b"\x89PNG"
    if not is_png and not start.startswith(b"\xff\xd8"):
        raise ValueError("it is neither a PNG nor a JPEG")
    # Not Image.open, whose size limit is below ours.
    decoder = PngImageFile if is_png else JpegImageFile
    with decoder(path) as header:
        if is_png and getattr(header, "n_frames", 1) > 1:
            raise InputError(f"{path}: is an animation. Save it as a TIFF stack.")
        samples = min(len(header.getbands()), 3) if header.mode != "LA" else 1
        shape = (header.height, header.width, samples)

    def read(_: tuple[int, ...]) -> np.ndarray:
        if is_png and header.mode in ("RGB", "RGBA", "LA"):
            # Pillow would cut 16-bit colour down to 8 bits.
            pixels = imagecodecs.png_decode(path.read_bytes())
            # It also calls 16-bit grey with alpha RGBA.
            colours = pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., :1]
            return np.broadcast_to(colours, shape)
        with decoder(path) as image:
            return np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)

    yield [Series("YXS", shape, 0, read)]
