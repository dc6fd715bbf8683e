"""The results folder. A hidden receipt for each image says what its files were made from.

So a repeated run keeps what is finished, and replaces only files that it wrote itself.
"""

import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from keras_w3.errors import UsageError
from keras_w3.io.atomic import replacing, require_folder_or_nothing

ENDINGS = {
    "masks": "masks.tif",
    "overlay": "overlay.png",
    "table": "cells.csv",
    "rois": "rois.zip",
    "geojson": "cells.geojson",
    "probabilities": "probabilities.tif",
}
STACK_ENDINGS = ENDINGS | {"overlay": "overlay.tif"}
BOOKKEEPING = ".w3"


@dataclass(frozen=True)
class Receipt:
    """`stamp` stands for the input, model and settings. `files` has size, time and checksum."""

    source: str
    stamp: str
    cells: int = 0
    thumbnail: str = ""
    series: int | None = None
    files: dict[str, list[int]] = field(default_factory=dict)


class ResultFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.books = folder, folder / BOOKKEEPING

    def paths(self, name: str, kinds: Collection[str], is_stack: bool = False) -> dict[str, Path]:
        endings = STACK_ENDINGS if is_stack else ENDINGS
        return {kind: self.folder / f"{name}_w3_{endings[kind]}" for kind in kinds}

    def check(
        self, names: Mapping[str, tuple[Path, str]], others: Sequence[Path], overwrite: bool
    ) -> None:
        """Refuse, before any work, if writing these results would lose something.

        `names` has each one's source and stamp. `others` are the annotations.
        """
        require_folder_or_nothing(self.folder, "results")
        here, sources = self.folder.resolve(), {path.resolve() for path, _ in names.values()}
        if here in {path.parent.resolve() for path in others} - {p.parent for p in sources}:
            raise UsageError(f"{self.folder}: holds the annotations. Give another folder with -o.")
        if stores := sources & {here, *here.parents}:
            raise UsageError(f"{stores.pop()}: is an input. Give another folder with -o.")
        protected = sources | {path.resolve() for path in others}
        for name, (source, stamp) in names.items():
            receipt = self.receipt(name)
            for path in self._existing(name):
                if path.resolve() in protected:
                    raise UsageError(f"{path}: is an input too. Give another folder with -o.")
                if not overwrite and (reason := self._why_protected(path, receipt, source, stamp)):
                    raise UsageError(
                        f"{path}: {reason}. Give another folder with -o, or pass --overwrite."
                    )

    def _why_protected(self, path: Path, receipt: Receipt | None, source: Path, stamp: str) -> str:
        if receipt is None or not _is_unchanged(path, receipt):
            return "was edited, or not written by keras-w3"
        earlier = Path(os.path.normpath(self.folder / receipt.source))
        was_moved = receipt.stamp == stamp and not earlier.exists()
        if receipt.source != self.relative(source) and not was_moved:
            return f"was made from {earlier}, and not from {source}"
        return ""

    def receipt(self, name: str) -> Receipt | None:
        with suppress(OSError, ValueError, TypeError):
            return Receipt(**json.loads((self.books / f"{name}.json").read_bytes()))
        return None

    def intact(self, name: str, stamp: str, is_stack: bool) -> set[str]:
        """The kinds of result that are here as they were made under `stamp`."""
        receipt = self.receipt(name)
        if receipt is None or receipt.stamp != stamp:
            return set()
        paths = self.paths(name, ENDINGS, is_stack)
        return {kind for kind, path in paths.items() if _is_unchanged(path, receipt)}

    @contextmanager
    def drafts(self, name: str) -> Iterator[Path]:
        """An empty hidden folder. Clears what a killed run left of the same image."""
        home = self.books / f"{name}.drafts"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True, exist_ok=True)
        try:
            # A worker that was given up for dead may still be writing into its own.
            with tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as folder:
                yield Path(folder)
        finally:
            with suppress(OSError):
                home.rmdir()

    def commit(self, name: str, drafts: Collection[Path], receipt: Receipt) -> None:
        """In this order, a kill at any point leaves only files that the receipt vouches for."""
        files = {path.name: _identify(path) for path in drafts}
        for outdated in self._existing(name):
            outdated.unlink()
        with replacing(self.books / f"{name}.json") as file:
            file.write(json.dumps(asdict(replace(receipt, files=files))).encode())
        for draft in drafts:
            draft.replace(self.folder / draft.name)
        (self.books / f"{name}.failure").unlink(missing_ok=True)

    def earlier_names(self) -> dict[str, str]:
        """The name that each source got in earlier runs, without its series."""
        receipts = {path.stem: self.receipt(path.stem) for path in self.books.glob("*.json")}
        return {
            receipt.source: name.removesuffix(f"_s{receipt.series}")
            for name, receipt in sorted(receipts.items())
            if receipt
        }

    def note_failure(self, name: str, stamp: str, error: str) -> None:
        """For the report that another shard writes."""
        with suppress(OSError), replacing(self.books / f"{name}.failure") as file:
            file.write(json.dumps({stamp: error}).encode())

    def failure(self, name: str, stamp: str) -> str | None:
        with suppress(OSError, ValueError):
            return json.loads((self.books / f"{name}.failure").read_bytes()).get(stamp)
        return None

    def relative(self, source: Path) -> str:
        # So that images and results can move together. Windows drives have no such path.
        source, folder = source.resolve(), self.folder.resolve()
        same_drive = source.drive == folder.drive
        return Path(os.path.relpath(source, folder) if same_drive else source).as_posix()

    def _existing(self, name: str) -> list[Path]:
        endings = dict.fromkeys([*ENDINGS.values(), *STACK_ENDINGS.values()])
        return list(filter(os.path.exists, (self.folder / f"{name}_w3_{end}" for end in endings)))


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            value = zlib.crc32(chunk, value)
    return value


def _identify(path: Path) -> list[int]:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, checksum(path)]


def _is_unchanged(path: Path, receipt: Receipt) -> bool:
    with suppress(OSError, KeyError):
        (size, time, crc), status = receipt.files[path.name], path.stat()
        return status.st_size == size and (status.st_mtime_ns == time or checksum(path) == crc)
    return False
