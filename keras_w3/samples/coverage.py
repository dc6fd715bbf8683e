"""Estimating what share of the cells was outlined."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_w3.labels.cells import square_around
from keras_w3.models.outputs import CELL, DEPTH
from keras_w3.samples.sample import Sample

# This share of the held-out cells' pixels, those that score highest, counts as clearly cell.
CLEAR_SHARE = 0.25
COVERAGE_PIXELS = 2_000_000
COVERAGE_WINDOW = 384


@dataclass(frozen=True)
class Coverage:
    """The pixel counts of all outlined cells, of those in unchecked areas, and of missed cells."""

    outlined: float
    unchecked: float
    missed: float

    @property
    def share(self) -> float:
        """Estimated share of all cells that are annotated, leaving out ignored areas."""
        return (self.outlined + 1) / (self.outlined + self.missed + 1)

    @property
    def chance(self) -> float:
        """Estimated probability that a cell in an unchecked area is annotated."""
        return (self.unchecked + 1) / (self.unchecked + self.missed + 1)


def clear_level(samples: Sequence[Sample], maps: Sequence[np.ndarray]) -> float:
    """Return the cell score that the clearest cell pixels reach in held-out `samples`."""
    inside = [
        _cell_score(each)[sample.labels > 0] for sample, each in zip(samples, maps, strict=True)
    ]
    return float(np.quantile(np.concatenate(inside), 1 - CLEAR_SHARE))


def estimate_coverage(
    samples: Sequence[Sample], windows: Sequence[Sample], maps: Sequence[np.ndarray], level: float
) -> Coverage:
    """Count the pixels above `level` outside the outlines of `windows`, and scale up to `samples`.

    Missed cells are taken to look like outlined ones, so that `CLEAR_SHARE` of their pixels show.
    """
    clear = sum(
        np.count_nonzero(window.unlabelled & (_cell_score(each) > level))
        for window, each in zip(windows, maps, strict=True)
    )
    sampled, whole = (
        sum(np.count_nonzero(each.unlabelled) for each in group) for group in (windows, samples)
    )
    outlined = sum(np.count_nonzero(each.labels > 0) for each in samples)
    unchecked = sum(np.count_nonzero(each.unchecked & (each.labels > 0)) for each in samples)
    return Coverage(
        int(outlined), int(unchecked), float(clear / CLEAR_SHARE * whole / max(sampled, 1))
    )


def coverage_windows(rng: np.random.Generator, samples: Sequence[Sample]) -> list[Sample]:
    """Return random windows of `samples`, drawn without regard to where cells were outlined."""
    tiles = [
        sample.cut(square_around(np.add(corner, 0.5) * COVERAGE_WINDOW, COVERAGE_WINDOW, shape))
        for sample in samples
        for shape in [sample.labels.shape]
        for corner in np.ndindex(*np.ceil(np.divide(shape, COVERAGE_WINDOW)).astype(int))
    ]
    drawn = [tiles[index] for index in rng.permutation(len(tiles)) if tiles[index].unchecked.any()]
    pixels = np.cumsum([tile.labels.size for tile in drawn])
    return drawn[: np.count_nonzero(pixels <= COVERAGE_PIXELS)]


def _cell_score(maps: np.ndarray) -> np.ndarray:
    """Return a map that peaks in the middle of cells, and does not saturate as the classes do."""
    return maps[..., CELL] * maps[..., DEPTH]
