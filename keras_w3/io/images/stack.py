"""An image file as stacks of planes, each with its channels, read one plane at a time."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.images.axes import settle_axes
from keras_w3.io.images.formats.opening import open_series, reading
from keras_w3.io.images.series import Series
from keras_w3.settings import MAX_PIXELS, MAX_PLANES

CONTINUES_ANOTHER = "only continues or previews an image in another file. Give that file."
RGB_NAMES = ("red", "green", "blue")


class Stack:
    """`axes` and `shape` are those of its labels: T and Z where longer than 1, then Y and X.

    Planes are numbered in that order. `channel_names` has "" for a channel without a name.
    """

    def __init__(self, path: Path, series: Series, axes: str | None = None) -> None:
        self.path, self.calibration, self._series = path, series.calibration, series
        self.stored_axes = settle_axes(series, axes, path)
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
        self.is_rgb = channels == 1 and sizes.get("S", 1) >= 3
        names = series.channel_names if len(series.channel_names) == channels else [""] * channels
        self.channel_names = RGB_NAMES if self.is_rgb else tuple(names)
        # One thread may read the next plane while another reads this one's other channels.
        self._lock = threading.Lock()

    def position(self, plane: int) -> dict[str, int]:
        """The plane's T and Z, where the stack has them, counted from 0."""
        index = np.unravel_index(plane, self.shape[:-2])
        return dict(zip(self.axes[:-2], map(int, index), strict=True))

    def plane_ending(self, plane: int) -> str:
        """Such as "_t2_z5", counted from 1, and "" for a single plane."""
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
        with self._lock, reading(self.path):
            stored = self._series.read(at)
        if stored.dtype.kind not in "buif":
            raise InputError(f"{self.path}: holds {stored.dtype} values. Save it as intensities.")
        left = [axis for axis in self.stored_axes if axis in "YXS"]
        samples = np.atleast_3d(stored.transpose([left.index(a) for a in "YXS" if a in left]))
        if self._colour_is_guessed and "S" in left:
            self._require_true_colour(samples)
        return samples[..., : 3 if samples.shape[-1] >= 3 else 1]

    def _require_true_colour(self, samples: np.ndarray) -> None:
        """Three or four planes that a script saved as a bare array are marked as RGB or RGBA."""
        is_planar, is_deep = not self.stored_axes.endswith("S"), samples.itemsize > 1
        has_fourth = (is_planar or is_deep) and np.any(samples[..., 3:] != samples[:1, :1, 3:])
        if has_fourth or (is_planar and is_deep and np.any(samples[..., 1:3] != samples[..., :1])):
            as_channels = self.stored_axes.replace("S", "C")
            raise InputError(
                f"{self.path}: is marked as colour, but may hold {samples.shape[-1]} channels or"
                f' planes. Give `axes="{as_channels}"`, with Z or T in place'
                " of C for planes, or S for colour."
            )


@contextmanager
def open_stack(
    path: Path, series: int | None = None, axes: str | None = None, part: str = ""
) -> Iterator[Stack]:
    """Open the series with that number, counted from 1, or else the file's only one.

    Given the series' `part`, the thousands of others in a plate are not opened.
    """
    with open_series(path, part) as found:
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


def _grey(samples: np.ndarray) -> np.ndarray:
    return samples if samples.shape[-1] == 1 else samples.mean(-1, np.float32, keepdims=True)
