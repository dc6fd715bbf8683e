"""Choosing a file's reader, and putting its failures into words."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path

from keras_w3.errors import InputError, needs_extra
from keras_w3.io.images.series import Series

READER_OF = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf2", ".tf8"), "tiff"),
    **dict.fromkeys((".png", ".jpg", ".jpeg"), "png_jpeg"),
    ".nd2": "nikon",
    ".czi": "zeiss",
    ".lif": "leica",
    ".zarr": "ome_zarr",
}


@contextmanager
def open_series(path: Path, part: str = "") -> Iterator[list[Series]]:
    suffix = path.suffix.lower()
    if suffix not in READER_OF:
        raise InputError(f"{path}: this kind of file is not supported. Save it as OME-TIFF.")
    try:
        reader = import_module(f"keras_w3.io.images.formats.{READER_OF[suffix]}")
    except ImportError as error:
        raise InputError(f"{path}: {needs_extra(suffix[1:])}") from error
    with ExitStack() as files:
        with reading(path):
            found = files.enter_context(reader.open_series(path / part))
        yield found


def continues_another(path: Path) -> bool:
    """Whether this is a TIFF whose planes belong to an image that begins in another file."""
    if READER_OF.get(path.suffix.lower()) == "tiff":
        with suppress(InputError), open_series(path) as found:
            return not found
    return False


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decoder has exceptions of its own for a damaged file.
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: cannot be read ({cause}). Copy or export it again.") from error
