"""What a segmentation says about itself, and the flags that are raised where it is doubtful."""

from dataclasses import dataclass, field

import numpy as np

from keras_w3.labels.bands import row_bands
from keras_w3.labels.cells import diameter_of
from keras_w3.labels.plane_cells import label_areas
from keras_w3.models.outputs import BACKGROUND, MAPS
from keras_w3.models.record import ModelRecord
from keras_w3.settings import FlagLimits

# Each flag, with what it means and what to try.
ADVICE = {
    "blank": "No cell was found. If there are cells, check `channel`, or give `diameter`.",
    "unsure": "The model is unsure of these cells. Look at the overlay. Check `channel`, try"
    " `diameter`, or outline some cells and fit a model.",
    "saturated": (
        "Most of the cells' pixels have the image's highest value, which hides the cells' borders"
        " and true intensity. Use a shorter exposure, or use the original file."
    ),
    "size": (
        "The cells found are far from the sizes that the model knows. Give their true size in"
        " pixels with `diameter`."
    ),
    "unchecked": "An earlier release made this result, and did not check it. Look at the overlay.",
}


@dataclass
class QualityMeter:
    """Sums up an image's segmentation, as its tiles and planes arrive."""

    areas: list[np.ndarray] = field(default_factory=list)
    confidences: list[np.ndarray] = field(default_factory=list)
    foreground: float = 0.0
    saturated_pixels: int = 0

    def add_tile(self, probabilities: np.ndarray) -> None:
        self.foreground += float(np.sum(1 - probabilities[..., BACKGROUND], dtype=np.float64))

    def add_plane(self, pixels: np.ndarray, labels: np.ndarray, confidence: np.ndarray) -> None:
        highest = np.fmax.reduce(pixels, axis=None)
        for rows in row_bands(labels.shape):
            in_cell = labels[rows] > 0
            self.saturated_pixels += int((pixels[rows][in_cell] == highest).any(axis=-1).sum())
        self.areas.append(label_areas(labels, len(confidence)).astype(np.float32))
        self.confidences.append(confidence.astype(np.float32))

    def figures(self) -> dict[str, float]:
        """Return the figures that `flags_of` judges, or none if there is no cell."""
        areas, confidences = np.concatenate(self.areas), np.concatenate(self.confidences)
        if not len(areas):
            return {}
        area = float(areas.sum(dtype=np.float64))
        return {
            "median_diameter_px": float(diameter_of(np.median(areas))),
            "median_confidence": float(np.median(confidences)),
            # What the network half sees, and decoding leaves out, lowers this share.
            "outlined_share": min(area / self.foreground, 1),
            "saturated_share": self.saturated_pixels / area,
        }


def flags_of(figures: dict[str, float], scale: float, record: ModelRecord) -> list[str]:
    """Return the keys of `ADVICE` that apply to an image with these `figures`."""
    if not figures:
        return ["blank"]
    # An ensemble's confidence, and that of a network without depth, is always low.
    is_rated = set(MAPS) <= set(record.outputs) and "members" not in record.training
    sureness = figures["median_confidence"] * figures["outlined_share"]
    ratio = figures["median_diameter_px"] / record.diameter_at(scale)
    most = FlagLimits.size_ratio if record.estimates_size else FlagLimits.fitted_size_ratio
    applies = {
        "unsure": is_rated and sureness < FlagLimits.sureness,
        "saturated": figures["saturated_share"] > FlagLimits.saturated_share,
        "size": not 1 / most < ratio < most,
    }
    return list(filter(applies.get, applies))
