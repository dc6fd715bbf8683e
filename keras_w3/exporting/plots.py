"""The two pictures that come with a fitted model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from keras_w3.labels.cells import cell_centres, square_around
from keras_w3.labels.overlay import draw_overlay
from keras_w3.samples.sample import Sample

SHOWN_IMAGES = 4
SHOWN_DIAMETERS = 16


def plot_history(path: Path, history: Sequence[Mapping[str, float]]) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    titles = {"loss": "Training loss", "pq": "Validation PQ, before tuning"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        axes.plot([row["step"] for row in history], [row[key] for row in history], marker="o")
        axes.set(title=title, xlabel="step", xlim=(0, None), ylim=(0, 1 if key == "pq" else None))
        axes.grid(alpha=0.3)
    figure.savefig(path)


def plot_validation(
    path: Path, samples: Sequence[Sample], predictions: Sequence[np.ndarray], diameter: float
) -> None:
    """Show annotated above predicted outlines, close enough to see single cells."""
    shown = [pair for pair in zip(samples, predictions, strict=True) if pair[0].has_cells]
    shown = shown[:SHOWN_IMAGES]
    figure = Figure(figsize=(4 * len(shown), 8.4), layout="constrained")
    grid = figure.subplots(2, len(shown), squeeze=False)
    for column, (sample, predicted) in zip(grid.T, shown, strict=True):
        side = round(SHOWN_DIAMETERS * diameter)
        centres = cell_centres(sample.labels)
        window = square_around(centres[len(centres) // 2], side, predicted.shape)
        views = {"annotated": sample.labels, "predicted": predicted}
        for axes, (title, labels) in zip(column, views.items(), strict=True):
            axes.imshow(draw_overlay(sample.image[window], labels[window]))
            axes.set_title(f"{sample.name[:32]}: {title}", fontsize=10, parse_math=False)
            axes.set_axis_off()
    figure.savefig(path)
