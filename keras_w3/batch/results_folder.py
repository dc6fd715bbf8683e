"""The results folder. A hidden manifest for each image says what its files were made from.

So a repeated run keeps what is finished, and replaces only files that it wrote itself.
"""

import json
import os
import shutil
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from filelock import FileLock

from keras_w3.errors import UsageError
from keras_w3.io.atomic import draft_folder, replacing, require_folder_or_nothing
from keras_w3.io.layout.suffixes import RUN_FILE, SEGMENT_ENDINGS, result_name
from keras_w3.io.records import from_stored

OVERWRITE_ADVICE = "Give another folder as `output`, or add `overwrite=True`."
STATE_DIR = ".w3"
# Manifests store their fingerprint under this key in every release.
_FINGERPRINT_KEY = "stamp"


@dataclass(frozen=True)
class Manifest:
    """What an image's results were made from, and the size, time and checksum of each of them.

    `fingerprint` is a hash of the input, the model and the settings. `details` go into the image's
    entry in the run record. Only earlier releases kept a `thumbnail` here.
    """

    source: str
    fingerprint: str
    cells: int = 0
    thumbnail: str = ""
    series: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    files: dict[str, list[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """What new results would be made from. `channels` count from 1."""

    source: Path
    fingerprint: str
    channels: list[int]
    has_other_channels: bool


class ResultFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.state_dir = folder, folder / STATE_DIR

    def paths(self, name: str, kinds: Collection[str], is_stack: bool = False) -> dict[str, Path]:
        return {kind: self.folder / result_name(name, kind, is_stack) for kind in kinds}

    def require_apart_from(self, sources: Collection[Path], annotations: Collection[Path]) -> None:
        """Refuse a folder that is a file, lies within an input, or holds just the annotations."""
        require_folder_or_nothing(self.folder, "results")
        here, sources = self.folder.resolve(), {path.resolve() for path in sources}
        if here in {path.parent.resolve() for path in annotations} - {p.parent for p in sources}:
            raise UsageError(
                f"{self.folder}: holds the annotations. Give another folder as `output`."
            )
        if stores := sources & {here, *here.parents}:
            raise UsageError(f"{stores.pop()}: is an input. Give another `output`.")

    def require_nothing_lost(
        self, origins: Mapping[str, Origin], annotations: Collection[Path], overwrite: bool
    ) -> None:
        """Refuse, before any work, if writing results of these names would lose something."""
        inputs = {p.resolve() for p in (*annotations, *(each.source for each in origins.values()))}
        for name, origin in origins.items():
            manifest = self.manifest(name)
            for path in self._existing(name):
                if path.resolve() in inputs:
                    raise UsageError(f"{path}: is an input too. Give another `output`.")
                if not overwrite and (reason := self._why_protected(path, manifest, origin)):
                    raise UsageError(f"{path}: {reason}. {OVERWRITE_ADVICE}")

    def _why_protected(self, path: Path, manifest: Manifest | None, origin: Origin) -> str:
        if manifest is None or not _is_unchanged(path, manifest):
            return "was edited, or not written by keras-w3"
        earlier, channels = self.folder / manifest.source, manifest.details.get("channels")
        earlier, is_same = (
            Path(os.path.normpath(earlier)),
            manifest.fingerprint == origin.fingerprint,
        )
        if manifest.source != self.relative(origin.source) and (earlier.exists() or not is_same):
            return f"was made from {earlier}, and not from {origin.source}"
        if channels and channels != origin.channels:
            before, now = (",".join(map(str, each)) for each in (channels, origin.channels))
            return f"shows the cells of channel {before}, and not of channel {now}"
        if not channels and not is_same and origin.has_other_channels:
            return "may show the cells of another channel"
        return ""

    def require_no_nuclei(self, names: Collection[str]) -> None:
        """Refuse a run without nuclei, which would remove those that these images have."""
        for path in (self.paths(name, ["nuclei"])["nuclei"] for name in names):
            if path.exists():
                reason = "holds nuclei, which would be lost without `nuclei` or `expand`"
                raise UsageError(f"{path}: {reason}. {OVERWRITE_ADVICE}")

    def follow_moves(self, origins: Mapping[str, Origin]) -> None:
        """Update the manifests of moved images, to recognise them after a setting changes."""
        for name, origin in origins.items():
            manifest, source = self.manifest(name), self.relative(origin.source)
            if (
                manifest
                and manifest.fingerprint == origin.fingerprint
                and manifest.source != source
            ):
                self.write_manifest(name, replace(manifest, source=source))

    def lock(self) -> FileLock:
        """Return the lock for the short steps in which a run writes what all runs share."""
        return FileLock(self.state_dir / "folder.lock")

    def names(self) -> list[str]:
        """Return the names of all images that have a manifest."""
        return sorted(path.stem for path in self.state_dir.glob("*.json"))

    def manifest(self, name: str) -> Manifest | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads((self.state_dir / f"{name}.json").read_bytes())
            return from_stored(Manifest, stored | {"fingerprint": stored[_FINGERPRINT_KEY]})
        return None

    def write_manifest(self, name: str, manifest: Manifest) -> None:
        stored = asdict(manifest)
        stored[_FINGERPRINT_KEY] = stored.pop("fingerprint")
        with replacing(self.state_dir / f"{name}.json") as file:
            file.write(json.dumps(stored).encode())

    def preview(self, name: str, part: str) -> Any:
        """Return one part of what the report shows of an image, or None if there is none."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
            ZipFile(self.state_dir / f"{name}.preview") as archive,
        ):
            return json.loads(archive.read(part))
        return None

    def intact(self, name: str, fingerprint: str, is_stack: bool) -> set[str]:
        """Return the kinds of result that were made under `fingerprint`, and are unchanged."""
        manifest = self.manifest(name)
        if manifest is None or manifest.fingerprint != fingerprint:
            return set()
        paths = self.paths(name, SEGMENT_ENDINGS, is_stack)
        return {kind for kind, path in paths.items() if _is_unchanged(path, manifest)}

    def unchanged(self, name: str, kind: str) -> Path | None:
        """Return the path of that kind of result, or None if it is missing or was edited."""
        manifest, path = self.manifest(name), self.paths(name, [kind])[kind]
        return path if manifest and _is_unchanged(path, manifest) else None

    def was_written(self, name: str, kind: str) -> bool:
        manifest = self.manifest(name)
        return manifest is not None and result_name(name, kind) in manifest.files

    def recorded_entries(self) -> dict[str, dict[str, Any]]:
        """Return each image's entry in the run record that was written last."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            entries = json.loads((self.folder / RUN_FILE).read_bytes())["images"]
            return {entry["name"]: entry for entry in entries}
        return {}

    def kinds_present(self, name: str) -> set[str]:
        plane, stack = (self.paths(name, SEGMENT_ENDINGS, each) for each in (False, True))
        return {kind for kind in SEGMENT_ENDINGS if plane[kind].exists() or stack[kind].exists()}

    def discard_drafts(self, names: Collection[str]) -> None:
        """Clear what a killed run left of these images, even of those that it had just finished."""
        for home in self.state_dir.glob("*.drafts"):
            if home.stem in names:
                shutil.rmtree(home, ignore_errors=True)

    @contextmanager
    def drafts(self, name: str) -> Iterator[Path]:
        """Yield an empty hidden folder to write in, after clearing what a lost worker left."""
        home = self.state_dir / f"{name}.drafts"
        shutil.rmtree(home, ignore_errors=True)
        try:
            # Each attempt gets a subfolder, as a worker presumed dead may still be writing.
            with draft_folder(home) as folder:
                yield folder
        finally:
            with suppress(OSError):
                home.rmdir()

    def commit(
        self, name: str, drafts: Collection[Path], manifest: Manifest, preview: dict[str, Any]
    ) -> None:
        """Move the finished `drafts` into place.

        In this order, a kill at any point leaves only files that the manifest lists.
        """
        files = {path.name: _identify(path) for path in drafts}
        for outdated in self._existing(name):
            outdated.unlink()
        # The report does without a preview that a crash has cut short, so none is synced to disk.
        with ZipFile(self.state_dir / f"{name}.preview", "w") as archive:
            for part, content in preview.items():
                archive.writestr(part, json.dumps(content, separators=(",", ":")))
        self.write_manifest(name, replace(manifest, files=files))
        for draft in drafts:
            draft.replace(self.folder / draft.name)
        (self.state_dir / f"{name}.failure").unlink(missing_ok=True)

    def earlier_names(self) -> dict[str, str]:
        """Return the name that each source got in earlier runs, without its series."""
        manifests = {name: self.manifest(name) for name in self.names()}
        return {
            manifest.source: name.removesuffix(f"_s{manifest.series}")
            for name, manifest in sorted(manifests.items())
            # A field of several files is no earlier name of its first file.
            if manifest and not manifest.details.get("pattern")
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
        # A relative path lets images and results move together. None exists between two Windows
        # drives.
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
