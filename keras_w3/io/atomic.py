"""Writing files so that a crash leaves the old one or the new one, and never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from keras_w3.errors import UsageError


def require_folder_or_nothing(path: Path, contents: str) -> None:
    nearest = next(filter(os.path.lexists, (path, *path.parents)), path.absolute().anchor)
    if not Path(nearest).is_dir():
        raise UsageError(
            f"{nearest}: is a file, or a broken link. Give a folder for the {contents}."
        )


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a new, empty folder in `parent`, which is removed afterwards.

    It avoids tempfile, as on Windows files moved out of its folders stay private to their owner.
    """
    folder = parent / uuid.uuid4().hex
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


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
