"""The results folder. A hidden manifest for each image says what its files were made from.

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
from keras_w3.io.layout.suffixes import SEGMENT_ENDINGS, result_name
from keras_w3.io.records import from_stored

OVERWRITE_ADVICE = "Give another folder as `output`, or add `overwrite=True`."
STATE_DIR = ".w3"
# The name under which manifests store their fingerprint, in every release.
_FINGERPRINT_KEY = "stamp"


@dataclass(frozen=True)
class Manifest:
    """What an image's results were made from, and the size, time and checksum of each of them.

    `fingerprint` is a hash of the input, the model and the settings.
    """

    source: str
    fingerprint: str
    cells: int = 0
    thumbnail: str = ""
    series: int | None = None
    files: dict[str, list[int]] = field(default_factory=dict)


class ResultFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.state_dir = folder, folder / STATE_DIR

    def paths(self, name: str, kinds: Collection[str], is_stack: bool = False) -> dict[str, Path]:
        return {kind: self.folder / result_name(name, kind, is_stack) for kind in kinds}

    def check(
        self, names: Mapping[str, tuple[Path, str]], others: Sequence[Path], overwrite: bool
    ) -> None:
        """Refuse, before any work, if writing these results would lose something.

        `names` has each one's source and fingerprint. `others` are the annotations.
        """
        require_folder_or_nothing(self.folder, "results")
        here, sources = self.folder.resolve(), {path.resolve() for path, _ in names.values()}
        if here in {path.parent.resolve() for path in others} - {p.parent for p in sources}:
            raise UsageError(f"{self.folder}: holds the annotations. Give another `output`.")
        if stores := sources & {here, *here.parents}:
            raise UsageError(f"{stores.pop()}: is an input. Give another `output`.")
        protected = sources | {path.resolve() for path in others}
        for name, (source, fingerprint) in names.items():
            manifest = self.manifest(name)
            for path in self._existing(name):
                if path.resolve() in protected:
                    raise UsageError(f"{path}: is an input too. Give another `output`.")
                if not overwrite and (
                    reason := self._why_protected(path, manifest, source, fingerprint)
                ):
                    raise UsageError(f"{path}: {reason}. {OVERWRITE_ADVICE}")

    def _why_protected(
        self, path: Path, manifest: Manifest | None, source: Path, fingerprint: str
    ) -> str:
        if manifest is None or not _is_unchanged(path, manifest):
            return "was edited, or not written by keras-w3"
        earlier = Path(os.path.normpath(self.folder / manifest.source))
        was_moved = manifest.fingerprint == fingerprint and not earlier.exists()
        if manifest.source != self.relative(source) and not was_moved:
            return f"was made from {earlier}, and not from {source}"
        return ""

    def manifest(self, name: str) -> Manifest | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads((self.state_dir / f"{name}.json").read_bytes())
            return from_stored(Manifest, stored | {"fingerprint": stored[_FINGERPRINT_KEY]})
        return None

    def intact(self, name: str, fingerprint: str, is_stack: bool) -> set[str]:
        """Return the kinds of result that were made under `fingerprint`, and are unchanged."""
        manifest = self.manifest(name)
        if manifest is None or manifest.fingerprint != fingerprint:
            return set()
        paths = self.paths(name, SEGMENT_ENDINGS, is_stack)
        return {kind for kind, path in paths.items() if _is_unchanged(path, manifest)}

    @contextmanager
    def drafts(self, name: str) -> Iterator[Path]:
        """Give an empty hidden folder to write in, and clear what a killed run left there."""
        home = self.state_dir / f"{name}.drafts"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True, exist_ok=True)
        try:
            # A worker that was given up for dead may still be writing into its own.
            with tempfile.TemporaryDirectory(dir=home, ignore_cleanup_errors=True) as folder:
                yield Path(folder)
        finally:
            with suppress(OSError):
                home.rmdir()

    def commit(self, name: str, drafts: Collection[Path], manifest: Manifest) -> None:
        """Move the finished `drafts` into place.

        In this order, a kill at any point leaves only files that the manifest lists.
        """
        files = {path.name: _identify(path) for path in drafts}
        for outdated in self._existing(name):
            outdated.unlink()
        with replacing(self.state_dir / f"{name}.json") as file:
            stored = asdict(replace(manifest, files=files))
            stored[_FINGERPRINT_KEY] = stored.pop("fingerprint")
            file.write(json.dumps(stored).encode())
        for draft in drafts:
            draft.replace(self.folder / draft.name)
        (self.state_dir / f"{name}.failure").unlink(missing_ok=True)

    def earlier_names(self) -> dict[str, str]:
        """The name that each source got in earlier runs, without its series."""
        manifests = {path.stem: self.manifest(path.stem) for path in self.state_dir.glob("*.json")}
        return {
            manifest.source: name.removesuffix(f"_s{manifest.series}")
            for name, manifest in sorted(manifests.items())
            if manifest
        }

    def note_failure(self, name: str, fingerprint: str, error: str) -> None:
        """Store why an image failed, since another shard may write the report."""
        with suppress(OSError), replacing(self.state_dir / f"{name}.failure") as file:
            file.write(json.dumps({fingerprint: error}).encode())

    def failure(self, name: str, fingerprint: str) -> str | None:
        with suppress(OSError, ValueError):
            return json.loads((self.state_dir / f"{name}.failure").read_bytes()).get(fingerprint)
        return None

    def relative(self, source: Path) -> str:
        # So that images and results can move together. Windows drives have no such path.
        source, folder = source.resolve(), self.folder.resolve()
        same_drive = source.drive == folder.drive
        return Path(os.path.relpath(source, folder) if same_drive else source).as_posix()

    def _existing(self, name: str) -> list[Path]:
        plane, stack = (self.paths(name, SEGMENT_ENDINGS, each).values() for each in (False, True))
        return list(filter(os.path.exists, dict.fromkeys([*plane, *stack])))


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


def _is_unchanged(path: Path, manifest: Manifest) -> bool:
    with suppress(OSError, KeyError):
        (size, time, crc), status = manifest.files[path.name], path.stat()
        return status.st_size == size and (status.st_mtime_ns == time or checksum(path) == crc)
    return False
