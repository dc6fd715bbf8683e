"""The files below a folder. Symbolic links are followed, unless they loop."""

import errno
import logging
import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from keras_w3.io.layout.suffixes import SAVED_MODEL_FILE

logger = logging.getLogger(__name__)


def files_in(source: Path, recursive: bool) -> list[Path]:
    """List the files that are not hidden. An OME-Zarr folder or a model counts as one file.

    A folder is listed once, and under its own name where that lies below `source`.
    """
    found: list[Path] = []
    waiting, listed = deque([source]), set()
    while waiting:
        folder = waiting.popleft()
        if (real_path := os.path.realpath(folder)) in listed:
            continue
        listed.add(real_path)
        _, subfolders, files = next(os.walk(folder, onerror=_say_unlisted), (folder, [], []))
        if SAVED_MODEL_FILE in files:
            files, subfolders = [SAVED_MODEL_FILE], []
        found += without_looping_links(folder / name for name in files if name[0] != ".")
        for path in (folder / name for name in sorted(subfolders) if name[0] != "."):
            if path.suffix.lower() == ".zarr":
                found.append(path)
            elif recursive and not path.is_symlink():
                waiting.appendleft(path)
            elif recursive and _leads_back(path, source):
                _say_loop(path)
            elif recursive:
                waiting.append(path)
    return sorted(found)


def without_looping_links(paths: Iterable[Path]) -> list[Path]:
    """Leave out, with a warning, the links that never arrive at a file or a folder."""
    kept = []
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            if error.errno == errno.ELOOP:
                _say_loop(path)
                continue
        kept.append(path)
    return kept


def _leads_back(link: Path, source: Path) -> bool:
    """Return whether the link points to a folder that holds it or a folder on the way to it."""
    way = (source / folder for folder in link.relative_to(source).parents)
    return any(folder.resolve().is_relative_to(link.resolve()) for folder in way)


def _say_loop(link: Path) -> None:
    logger.warning("%s: is a symbolic link that loops, and is left out.", link)


def _say_unlisted(error: OSError) -> None:
    if isinstance(error, PermissionError):
        logger.warning(
            "%s: is left out, because you have no permission to read it.", error.filename
        )
