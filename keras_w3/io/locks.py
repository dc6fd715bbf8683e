"""Keeping two runs from writing the same files. The system frees the locks of a killed process."""

import json
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from keras_w3.errors import UsageError
from keras_w3.io.atomic import replacing

# Another run that is only checking a lock lets go of it within this time.
PROBE_SECONDS = 1.0


@contextmanager
def claiming(folder: Path, names: Collection[str], advice: str) -> Iterator[None]:
    """Claim `names` in `folder`, or raise UsageError if a running process has claimed one of them.

    Runs with different names work side by side. Each lists its own in a hidden file, and holds a
    lock on a second one for as long as it lives.
    """
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    own = folder / f".{uuid.uuid4().hex}.claim"
    try:
        with FileLock(own.with_suffix(".lock")):
            with replacing(own) as file:
                file.write(json.dumps(list(names)).encode())
            for other in set(folder.glob(".*.claim")) - {own}:
                if not set(names).isdisjoint(_names_in(other)):
                    _clear_if_abandoned(other, advice)
            yield
    finally:
        _remove(own)
        # A run that wrote nothing leaves no empty folder behind.
        with suppress(OSError):
            for each in created:
                each.rmdir()


def _names_in(claim: Path) -> list[str]:
    try:
        return json.loads(claim.read_bytes())
    except FileNotFoundError:  # That run has just ended.
        return []


def _clear_if_abandoned(claim: Path, advice: str) -> None:
    try:
        with FileLock(claim.with_suffix(".lock"), timeout=PROBE_SECONDS):
            pass
    except Timeout as error:
        raise UsageError(advice) from error
    _remove(claim)


def _remove(claim: Path) -> None:
    claim.unlink(missing_ok=True)
    claim.with_suffix(".lock").unlink(missing_ok=True)
