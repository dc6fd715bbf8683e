"""Whole fields: a kind of shape, a size, a look and a polarity."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tools.shipped.drawing.chance import clouds, log_uniform, sometimes
from tools.shipped.drawing.looks import (
    Look,
    bordered,
    coated,
    embossed,
    filled,
    haloed,
    photograph,
    thinning,
)
from tools.shipped.drawing.shapes import draw_rods, draw_round_cells, draw_sheet, draw_spread_cells

CELLS_ACROSS = 9
SIDES = (256, 448)
INVERTED_SHARE = 0.45


class Kind(NamedTuple):
    draw: Callable[[np.random.Generator, int, float], np.ndarray]
    diameters: tuple[float, float]
    width_per_diameter: float
    looks: dict[Look, float]
    blank_share: float = 0


KINDS = {
    "sheets": Kind(
        draw_sheet,
        (10, 100),
        1,
        {bordered: 0.7, filled: 0.12, coated: 0.06, thinning: 0.06, haloed: 0.06},
    ),
    "round cells": Kind(
        draw_round_cells,
        (9, 110),
        1,
        {filled: 0.22, bordered: 0.22, coated: 0.2, haloed: 0.23, embossed: 0.13},
        # Many, since fields are sampled by their number of cells.
        blank_share=0.25,
    ),
    "spread cells": Kind(
        draw_spread_cells,
        (16, 110),
        0.8,
        {thinning: 0.4, haloed: 0.25, coated: 0.13, filled: 0.1, embossed: 0.12},
    ),
    "rods": Kind(
        draw_rods, (10, 45), 0.5, {filled: 0.4, haloed: 0.4, bordered: 0.12, embossed: 0.08}
    ),
}


def draw_any_field(rng: np.random.Generator, kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    """Return a float32 image and its int32 labels."""
    diameter = log_uniform(rng, *kind.diameters)
    side, width = int(np.clip(CELLS_ACROSS * diameter, *SIDES)), diameter * kind.width_per_diameter
    labels = np.zeros((side, side), np.int32)
    if rng.random() >= kind.blank_share:
        labels = kind.draw(rng, side, diameter)
    if labels.any():
        look = list(kind.looks)[rng.choice(len(kind.looks), p=list(kind.looks.values()))]
        image = photograph(rng, look(rng, labels, width), width)
    else:
        image = _blank(rng, side)
    return (-image if rng.random() < INVERTED_SHARE else image), labels


def _blank(rng: np.random.Generator, side: int) -> np.ndarray:
    """Noise, smoothed as by compression or denoising, under uneven light."""
    lighting = sometimes(rng, 0.6, 0, 5) * clouds(rng, side, side / 4)
    return (clouds(rng, side, rng.uniform(0.3, 2)) + lighting).astype(np.float32)
