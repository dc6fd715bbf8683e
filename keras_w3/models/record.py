"""model.json, which describes one version of a model, and the migration of its older formats."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from keras_w3 import __version__
from keras_w3.errors import InputError, UsageError
from keras_w3.io.layout.suffixes import SAVED_MODEL_FILE
from keras_w3.io.records import from_stored
from keras_w3.models.folder import EIGHT_BIT_FILES, NETWORK_FILE, RECORD_FILE, EightBitCopy, damaged
from keras_w3.models.outputs import CLASSES, MAPS, SIZE_OUTPUTS
from keras_w3.settings import DEFAULT_METHOD, MAX_EIGHT_BIT_COST, SAME_PIXEL_SIZE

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
    colour: bool = False
    eight_bit_cost: float | None = None
    checksums: dict[str, str] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
    written_by: str = f"keras-w3 {__version__}"

    @property
    def inputs(self) -> tuple[str, ...]:
        """The name of each input channel in training, or "" where it had none."""
        return tuple(self.channel_names or [""] * self.channels)

    @property
    def estimates_size(self) -> bool:
        return set(SIZE_OUTPUTS) <= set(self.outputs)

    @property
    def is_general(self) -> bool:
        """Whether these are the shipped weights, which know nuclei and merged stains alike."""
        return self.estimates_size and self.colour

    @property
    def prefers_eight_bits(self) -> bool:
        """Whether the model has an 8-bit copy that is accurate enough to be used by default."""
        return self.eight_bit_cost is not None and self.eight_bit_cost <= MAX_EIGHT_BIT_COST

    @property
    def validation_summary(self) -> str:
        scores = self.validation[DEFAULT_METHOD]
        error = f" ± {2 * scores['pq_error']:.2f}" if "pq_error" in scores else ""
        cells = scores["tp"] + scores["fn"]
        return (
            f"validation PQ {scores['pq']:.2f}{error}, AP50 {scores['ap50']:.2f}, on {cells} cells"
        )

    def scale_for(self, diameter: float | None, pixel_size: float | None) -> float | None:
        """Return the factor by which an image is resized, or None if the model is to estimate it.

        A given cell diameter counts first, and then the image's pixel size.
        """
        if not diameter and pixel_size and self.pixel_size:
            ratio = self.pixel_size / pixel_size
            if max(ratio, 1 / ratio) < SAME_PIXEL_SIZE:
                return self.scale
            diameter = self.cell_diameter * ratio
            if not BELIEVABLE_DIAMETERS[0] <= diameter <= BELIEVABLE_DIAMETERS[1]:
                raise InputError(
                    f"By its pixel size of {pixel_size:g} µm, cells would be {diameter:.1f} px"
                    " across. Give their true size as `diameter`."
                )
        if diameter:
            return self.scale * (self.cell_diameter / diameter)
        return None if self.estimates_size else self.scale

    def diameter_at(self, scale: float) -> float:
        """Return the cell diameter, in an image's own pixels, for which `scale` is right."""
        return self.cell_diameter * self.scale / scale

    def write(self, version: Path) -> None:
        """Write the record in the present format, with the checksums of the weights beside it."""
        current: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "written_by": ModelRecord.written_by,
        }
        files = (
            version / name for name in (SAVED_MODEL_FILE, NETWORK_FILE, *EIGHT_BIT_FILES.values())
        )
        current["checksums"] = {path.name: _sha256(path) for path in files if path.exists()}
        text = json.dumps(asdict(self) | current, indent=2)
        (version / RECORD_FILE).write_text(text + "\n", "utf-8")

    def require_intact(self, path: Path) -> None:
        """Raise UsageError if that file of the model differs from the checksum stored for it."""
        if path.name in self.checksums and (
            not path.exists() or _sha256(path) != self.checksums[path.name]
        ):
            raise damaged(path)

    def read_eight_bit_copy(self, version: Path) -> EightBitCopy:
        files = {part: name for part, name in EIGHT_BIT_FILES.items() if name in self.checksums}
        for name in files.values():
            self.require_intact(version / name)
        return {part: (version / name).read_bytes() for part, name in files.items()}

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


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] == 1:
        has_depth = stored["settings"].get("depth", True)
        return stored | {"outputs": list(MAPS if has_depth else CLASSES)}
    return stored
