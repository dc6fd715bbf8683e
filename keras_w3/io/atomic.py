"""Writing files so that a crash leaves the old one or the new one, and never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from keras_w3.errors import UsageError


def require_folder_or_nothing(path: Path, contents: str) -> None:
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path}: is a file. Give a folder for the {contents}.")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a hidden file, which takes the place of `path` once the block has succeeded."""
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
