"""model.json, which describes one version of a model, and the migration of its older formats."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from keras_w3 import __version__
from keras_w3.errors import InputError, UsageError
from keras_w3.io.records import from_stored
from keras_w3.models.folder import RECORD_FILE, damaged
from keras_w3.models.outputs import CLASSES, MAPS
from keras_w3.settings import DEFAULT_METHOD, SAME_PIXEL_SIZE

FORMAT_VERSION = 2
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
    outputs: list[str]
    channels: int = 1
    channel_names: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION
    written_by: str = f"keras-w3 {__version__}"

    @property
    def inputs(self) -> tuple[str, ...]:
        """The name of each input channel in training, or "" where it had none."""
        return tuple(self.channel_names or [""] * self.channels)

    @property
    def validation_summary(self) -> str:
        scores = self.validation[DEFAULT_METHOD]
        return f"validation PQ {scores['pq']:.3f}, AP50 {scores['ap50']:.3f}"

    def scale_for(self, diameter: float | None, pixel_size: float | None) -> float:
        """Return the factor by which an image is resized for the network.

        A given cell diameter counts before the image's pixel size.
        """
        if not diameter and pixel_size and self.pixel_size:
            ratio = self.pixel_size / pixel_size
            diameter = (
                None if max(ratio, 1 / ratio) < SAME_PIXEL_SIZE else self.cell_diameter * ratio
            )
            if diameter and not BELIEVABLE_DIAMETERS[0] <= diameter <= BELIEVABLE_DIAMETERS[1]:
                raise InputError(
                    f"By its pixel size of {pixel_size:g} µm, cells would be {diameter:.1f} px"
                    " across. Give their true size as `diameter`."
                )
        return self.scale * (self.cell_diameter / diameter if diameter else 1)

    def diameter_at(self, scale: float) -> float:
        """Return the cell diameter, in an image's own pixels, for which `scale` is right."""
        return self.cell_diameter * self.scale / scale

    def write(self, version: Path) -> None:
        """Write the record in the present format, whichever format it was read from."""
        current = {"format_version": FORMAT_VERSION, "written_by": ModelRecord.written_by}
        text = json.dumps(asdict(self) | current, indent=2)
        (version / RECORD_FILE).write_text(text + "\n", "utf-8")

    @classmethod
    def read(cls, version: Path) -> "ModelRecord":
        path = version / RECORD_FILE
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] <= FORMAT_VERSION:
                return from_stored(cls, _migrated(stored))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(path) from error
        raise UsageError(f"{path}: was written by a newer keras-w3. Upgrade keras-w3.")


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] == 1:
        has_depth = stored["settings"].get("depth", True)
        return stored | {"outputs": list(MAPS if has_depth else CLASSES)}
    return stored
