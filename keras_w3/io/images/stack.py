"""An image file as stacks of planes, each with its channels, read one plane at a time."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.images.axes import resolve_axes
from keras_w3.io.images.field import ImageSource, path_of
from keras_w3.io.images.formats.opening import open_series, reporting_read_errors
from keras_w3.io.images.palettes import apply_palette, has_colour
from keras_w3.io.images.series import Series
from keras_w3.settings import MAX_PIXELS, MAX_PLANES

logger = logging.getLogger(__name__)

CONTINUES_ANOTHER = (
    "is only a continuation or a preview of an image in another file. Give that file."
)
RGB_NAMES = ("red", "green", "blue")


class Stack:
    """One image, read as a sequence of planes.

    `axes` and `shape` are those of its labels: T and Z where longer than 1, then Y and X. Planes
    are numbered in that order. `channel_names` has "" for a channel without a name.
    """

    def __init__(self, path: Path, series: Series, axes: str | None = None) -> None:
        self.path, self.calibration, self._series = path, series.calibration, series
        self.stored_axes = resolve_axes(series, axes, path)
        self._colour_is_guessed = "S" in series.guessed and axes != self.stored_axes
        sizes = dict(zip(self.stored_axes, series.shape, strict=True))
        self.axes = "".join(axis for axis in "TZ" if sizes.get(axis, 1) > 1) + "YX"
        self.shape = tuple(sizes[axis] for axis in self.axes)
        self.plane_shape, self.planes = self.shape[-2:], math.prod(self.shape[:-2])
        self._channel_axes = [i for i, axis in enumerate(self.stored_axes) if axis not in "TZYXS"]
        self._channel_shape = [series.shape[i] for i in self._channel_axes]
        channels = math.prod(self._channel_shape)
        require_within_limit(math.prod(series.shape[series.outer :]) // sizes.get("S", 1), path)
        require_within_limit(math.prod(self.plane_shape), path)
        if not 0 < self.planes * channels <= MAX_PLANES or not math.prod(self.plane_shape):
            raise InputError(f"{path}: must have 1 to {MAX_PLANES:,} planes. Export it again.")
        has_colour_palette = series.palette is not None and has_colour(series.palette)
        self.is_rgb = channels == 1 and (sizes.get("S", 1) >= 3 or has_colour_palette)
        self.orientation = series.orientation if series.orientation in range(2, 9) else 1
        if self.orientation != 1:
            logger.info("%s: is read as stored, and not turned by its EXIF tag Orientation.", path)
        names = series.channel_names if len(series.channel_names) == channels else [""] * channels
        self.channel_names = RGB_NAMES if self.is_rgb else tuple(names)
        self.names_beat_numbers = series.names_beat_numbers and self.channel_names == tuple(
            series.channel_names
        )
        # One thread may read the next plane while another reads this one's other channels.
        self._lock = threading.Lock()

    def position(self, plane: int) -> dict[str, int]:
        """Return the plane's T and Z, where the stack has them, counted from 0."""
        index = np.unravel_index(plane, self.shape[:-2])
        return dict(zip(self.axes[:-2], map(int, index), strict=True))

    def plane_ending(self, plane: int) -> str:
        """Return a name ending such as "_t2_z5", counted from 1, or "" for a single plane."""
        return "".join(f"_{axis.lower()}{at + 1}" for axis, at in self.position(plane).items())

    def read(self, plane: int, channels: Sequence[int]) -> np.ndarray:
        """Return [H, W, len(channels)] in the stored number type."""
        if self.is_rgb:
            colours = self._read_samples(plane, 0)
            return colours if tuple(channels) == (0, 1, 2) else colours[..., list(channels)]
        # A channel that is itself RGB counts by its brightness.
        greys = [_grey(self._read_samples(plane, channel)) for channel in channels]
        return greys[0] if len(greys) == 1 else np.concatenate(greys, axis=-1)

    def _read_samples(self, plane: int, channel: int) -> np.ndarray:
        position = self.position(plane)
        at = [None if axis in "YXS" else position.get(axis, 0) for axis in self.stored_axes]
        index = np.unravel_index(channel, self._channel_shape)
        for axis, step in zip(self._channel_axes, index, strict=True):
            at[axis] = int(step)
        with self._lock, reporting_read_errors(self.path):
            stored = self._series.read(at)
        if stored.dtype.kind not in "buif":
            raise InputError(f"{self.path}: holds {stored.dtype} values. Save it as intensities.")
        left = [axis for axis in self.stored_axes if axis in "YXS"]
        samples = np.atleast_3d(stored.transpose([left.index(a) for a in "YXS" if a in left]))
        if self._series.palette is not None:
            return apply_palette(samples[..., 0], self._series.palette)
        if self._colour_is_guessed and "S" in left:
            self._require_true_colour(samples)
        return samples[..., : 3 if samples.shape[-1] >= 3 else 1]

    def _require_true_colour(self, samples: np.ndarray) -> None:
        """Raise InputError if samples that are marked as colour may be channels or planes.

        Three or four planes that a script saved as a bare array are marked as RGB or RGBA.
        """
        is_planar = not self.stored_axes.endswith("S")
        has_fourth = bool(np.any(samples[..., 3:] != samples[:1, :1, 3:]))
        if is_planar:
            is_doubtful = has_fourth or bool(np.any(samples[..., 1:3] != samples[..., :1]))
        else:
            is_doubtful = has_fourth and not _is_transparency(samples)
        if is_doubtful:
            as_channels = self.stored_axes.replace("S", "C")
            raise InputError(
                f"{self.path}: is marked as colour, but may hold {samples.shape[-1]} channels or"
                f' planes. Give `axes="{as_channels}"`, with Z or T in place'
                " of C for planes, or S for colour."
            )


@contextmanager
def open_stack(
    source: ImageSource, series: int | None = None, axes: str | None = None, part: str = ""
) -> Iterator[Stack]:
    """Open the series with that number, counted from 1, or else the file's only one.

    Given the series' `part`, the thousands of others in a plate are not opened.
    """
    path = path_of(source)
    with open_series(source, part) as found:
        series = None if part else series
        if not found:
            raise InputError(f"{path}: {CONTINUES_ANOTHER}")
        if (series or len(found)) > (len(found) if series else 1):
            raise InputError(
                f"{path}: holds {len(found)} images. End the name of each one's annotation with"
                f" its number, from _s1 to _s{len(found)}, or save it as a file of its own."
            )
        yield Stack(path, found[(series or 1) - 1], axes)


def require_within_limit(pixel_count: float, name: object, limit: int = MAX_PIXELS) -> None:
    if pixel_count > limit:
        raise InputError(f"{name}: has more than {limit:,} pixels. Cut it into smaller images.")


def _is_transparency(samples: np.ndarray) -> bool:
    """Return whether the fourth of `samples` [H, W, 4] looks like alpha.

    Alpha is mostly opaque or clear, or repeats the grey.
    """
    fourth = samples[..., 3]
    opaque = np.iinfo(fourth.dtype).max if fourth.dtype.kind in "iu" else 1
    is_cut_out = 2 * np.count_nonzero(fourth == opaque) > np.count_nonzero(fourth)
    return bool(is_cut_out or (samples == samples[..., :1]).all())


def _grey(samples: np.ndarray) -> np.ndarray:
    return samples if samples.shape[-1] == 1 else samples.mean(-1, np.float32, keepdims=True)
