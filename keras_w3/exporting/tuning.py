"""The search for each rule's thresholds."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from keras_w3.settings import THRESHOLD_CANDIDATES, Candidates

# After this many values in a row that are no better, a direction is given up.
PATIENCE = 2
MAX_SHARE_UNDER_MIN_AREA = 0.1


def initial_thresholds(rule: str) -> dict[str, float]:
    return {name: start for name, (start, _) in THRESHOLD_CANDIDATES[rule].items()}


def sparing_small_cells(candidates: Candidates, areas: np.ndarray) -> Candidates:
    """Keep `min_area` from rising into the outlined cells, whose `areas` are in network pixels.

    Where few cells are outlined, the count of false ones is rough, and dropping real ones can
    pass for a gain.
    """
    if "min_area" not in candidates:
        return candidates
    start, values = candidates["min_area"]
    limit = max(start, np.quantile(areas, MAX_SHARE_UNDER_MIN_AREA))
    return candidates | {"min_area": (start, tuple(area for area in values if area <= limit))}


def tune(
    quality_of: Callable[[dict[str, float]], float],
    candidates: Mapping[str, tuple[float, Sequence[float]]],
    passes: int = 2,
) -> dict[str, float]:
    """Maximise `quality_of`, one threshold at a time. Each has a start and ascending values."""
    remembered = cache(lambda items: quality_of(dict(items)))

    def quality(thresholds: dict[str, float]) -> float:
        return remembered(tuple(thresholds.items()))

    best = {name: start for name, (start, _) in candidates.items()}
    for _ in range(passes):
        for name, (_start, values) in candidates.items():
            here = values.index(best[name])
            for direction in (values[here + 1 :], values[:here][::-1]):
                failures = 0
                for value in direction:
                    trial = {**best, name: value}
                    if quality(trial) > quality(best):
                        best, failures = trial, 0
                    # While nothing matches there is no slope to follow, so the search goes on.
                    elif quality(best) > 0 and (failures := failures + 1) == PATIENCE:
                        break
    return best
