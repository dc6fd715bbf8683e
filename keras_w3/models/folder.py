"""A model on disk: a TF Serving base path, with a numbered folder for each version."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib import resources
from pathlib import Path

from keras_w3.errors import UsageError
from keras_w3.io.atomic import require_folder_or_nothing
from keras_w3.io.layout.suffixes import SAVED_MODEL_FILE
from keras_w3.io.locks import claiming

RECORD_FILE = "model.json"
NETWORK_FILE = "network.keras"
CHECKPOINT_FILE = "checkpoint.npz"
# The part of a network that gives the maps, and the part that gives the cells' size.
MAPS_PART, SIZE_PART = NETWORK_PARTS = "maps", "size"
EIGHT_BIT_FILES = {part: f"{part}.tflite" for part in NETWORK_PARTS}

# A LiteRT model for each part that the network has.
type EightBitCopy = Mapping[str, bytes]


def model_digest(version: Path) -> str:
    """Return a hash of all that decides a model's results. Its weights are part of the graph."""
    content = b"".join((version / name).read_bytes() for name in (SAVED_MODEL_FILE, RECORD_FILE))
    return hashlib.sha256(content).hexdigest()


def damaged(path: Path) -> UsageError:
    return UsageError(f"{path}: is incomplete or damaged. Copy the whole model folder again.")


def find_version(model: str | Path | None) -> Path:
    """Return the newest version of `model`, or `model` if it is one. None is the shipped model."""
    if model is None:
        model = str(resources.files("keras_w3.saved_models") / "default")
    folder = Path(model)
    if (folder / SAVED_MODEL_FILE).is_file():
        return folder
    if folder.suffix.lower() == ".zip" and folder.is_file():
        raise UsageError(
            f"{folder}: is a zip file. Unzip it if it holds a model folder. A bioimage.io package"
            " is for other programs: give the model folder that it was exported from."
        )
    versions = _versions(folder)
    if not versions and (folder / CHECKPOINT_FILE).is_file():
        raise UsageError(
            f"{folder}: its fit has not finished. Run that fit again with `resume=True`."
        )
    if not versions:
        raise UsageError(f"{folder}: is not a model. Give the folder that a fit wrote.")
    return versions[-1]


def _check_can_hold_models(folder: Path) -> None:
    require_folder_or_nothing(folder, "model")
    if (folder / SAVED_MODEL_FILE).exists():
        raise UsageError(f"{folder}: is one version of a model. Give the folder above it.")
    for version in _versions(folder):
        if not (version / SAVED_MODEL_FILE).exists():
            raise UsageError(f"{version}: would be taken for a model version. Give a new folder.")


def claiming_model(folder: Path) -> AbstractContextManager[None]:
    """Keep other fits and exports out of `folder`, whose checkpoint and draft they would share."""
    _check_can_hold_models(folder)
    advice = (
        f"{folder}: another fit or export is writing here. Wait for it, or give another `output`."
    )
    return claiming(folder, [CHECKPOINT_FILE], advice)


def has_versions(folder: Path) -> bool:
    return bool(_versions(folder))


@contextmanager
def new_version(folder: Path) -> Iterator[Path]:
    """Give a hidden folder to fill. It gets its number at the end, as TF Serving may be polling."""
    draft = folder / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        newest = max((int(version.name) for version in _versions(folder)), default=0)
        draft.rename(folder / str(newest + 1))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _versions(folder: Path) -> list[Path]:
    numbered = (path for path in folder.glob("*") if path.name.isdecimal() and path.is_dir())
    return sorted(numbered, key=lambda path: int(path.name))
