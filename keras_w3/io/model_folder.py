"""A model on disk: a TF Serving base path, with a numbered folder for each version."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from keras_w3 import __version__
from keras_w3.errors import InputError, UsageError
from keras_w3.io.atomic import require_folder_or_nothing
from keras_w3.settings import DEFAULT_METHOD, SAME_PIXEL_SIZE

FORMAT_VERSION = 1
RECORD_FILE = "model.json"
NETWORK_FILE = "network.keras"
SAVED_MODEL_FILE = "saved_model.pb"
CHECKPOINT_FILE = "checkpoint.npz"
# Beyond these diameters in pixels, a stated pixel size is wrong or the model is.
BELIEVABLE_DIAMETERS = (4, 2000)


@dataclass(frozen=True)
class ModelRecord:
    """The content of model.json. docs/serving.md describes each field."""

    settings: dict[str, Any]
    thresholds: dict[str, dict[str, float]]
    cell_diameter: float
    pixel_size: float | None
    scale: float
    validation: dict[str, dict[str, float]]
    training: dict[str, Any]
    channels: int = 1
    channel_names: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION
    written_by: str = f"keras-w3 {__version__}"

    @property
    def inputs(self) -> tuple[str, ...]:
        """The name of each channel in training, or ""."""
        return tuple(self.channel_names or [""] * self.channels)

    @property
    def validation_summary(self) -> str:
        scores = self.validation[DEFAULT_METHOD]
        return f"validation PQ {scores['pq']:.3f}, AP50 {scores['ap50']:.3f}"

    def scale_for(self, diameter: float | None, pixel_size: float | None) -> float:
        """The factor by which an image is resized for the network. A given diameter wins."""
        if not diameter and pixel_size and self.pixel_size:
            ratio = self.pixel_size / pixel_size
            diameter = (
                None if max(ratio, 1 / ratio) < SAME_PIXEL_SIZE else self.cell_diameter * ratio
            )
            if diameter and not BELIEVABLE_DIAMETERS[0] <= diameter <= BELIEVABLE_DIAMETERS[1]:
                raise InputError(
                    f"By its pixel size of {pixel_size:g} µm, cells would be {diameter:.1f} px"
                    " across. Give their true size with --diameter."
                )
        return self.scale * (self.cell_diameter / diameter if diameter else 1)

    def write(self, version: Path) -> None:
        (version / RECORD_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", "utf-8")

    @classmethod
    def read(cls, version: Path) -> "ModelRecord":
        path = version / RECORD_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] <= FORMAT_VERSION:
                return cls(**fields)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(path) from error
        raise UsageError(f"{path}: was written by a newer keras-w3. Upgrade keras-w3.")


def model_digest(version: Path) -> str:
    """Changes with anything that decides a model's results. Its weights are in the graph."""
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
    versions = _versions(folder)
    if not versions and (folder / CHECKPOINT_FILE).is_file():
        raise UsageError(f"{folder}: its fit has not finished. Run that fit again with --resume.")
    if not versions:
        raise UsageError(f"{folder}: is not a model. Give the folder that `keras-w3 fit -o` wrote.")
    return versions[-1]


def check_can_hold_models(folder: Path) -> None:
    require_folder_or_nothing(folder, "model")
    if (folder / SAVED_MODEL_FILE).exists():
        raise UsageError(f"{folder}: is one version of a model. Give the folder above it.")
    for version in _versions(folder):
        if not (version / SAVED_MODEL_FILE).exists():
            raise UsageError(f"{version}: would be taken for a model version. Give a new folder.")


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
