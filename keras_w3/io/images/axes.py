"""What each axis of a stored image means, as the file states it or else as the user does."""

import logging
from pathlib import Path

from keras_w3.errors import InputError
from keras_w3.io.images.series import UNKNOWN, Series

logger = logging.getLogger(__name__)


def resolve_axes(series: Series, given: str | None, path: Path) -> str:
    """Return a letter for each stored axis. `given` may leave out those of length 1."""
    stored, shape = series.axes, series.shape
    telling = [i for i, axis in enumerate(stored) if shape[i] > 1 or axis in "YX"]
    known = "".join(stored[i] for i in telling)
    if given and len(given) == len(stored):
        telling = list(range(len(stored)))
    if given and len(given) == len(telling) and _may_rename(series, telling, given):
        renamed = dict(zip(telling, given, strict=True))
        return "".join(renamed.get(i, "C") for i in range(len(stored)))
    if UNKNOWN in known:
        sizes = tuple(shape[i] for i in telling)
        raise InputError(
            f"{path}: does not say what its axes {sizes} are. Give `axes` with a letter for each,"
            f' such as `axes="{_likely_axes(known, sizes)}"`: Z is depth, T time and C channels.'
        )
    if "Y" not in stored or "X" not in stored:
        raise InputError(f"{path}: has the axes {known}, and so no XY plane to segment.")
    if given and len(given) == len(known) and given != known and "S" not in known:
        logger.warning("%s: states the axes %s, which are used instead of `axes`.", path, known)
    return stored


def _may_rename(series: Series, positions: list[int], given: str) -> bool:
    stored = [(series.axes[i], series.shape[i]) for i in positions]
    if any(axis == UNKNOWN and size > 1 for axis, size in stored):
        # Where Y and X lie is then a guess too, but they are not the samples of RGB.
        return not (stored[-1][0] == "S" and given[-1] in "YX")
    return all(
        axis == letter or (axis in series.guessed + UNKNOWN and letter not in "YX")
        for (axis, _), letter in zip(stored, given, strict=True)
    )


def _likely_axes(known: str, sizes: tuple[int, ...]) -> str:
    if known == "QYX" and sizes[-1] <= 8 < sizes[0]:
        return "YXC"
    spare = [axis for axis in "CTZ" if axis not in known]
    letters = [spare.pop() if axis == UNKNOWN and spare else axis for axis in reversed(known)]
    return "".join(reversed(letters))
