"""The files of a field as one series. Only the first is opened before a pixel is asked for."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.images.calibration import Calibration
from keras_w3.io.images.field import Field
from keras_w3.io.images.formats.harmony import indexed_steps
from keras_w3.io.images.series import UNKNOWN, Series

# Files that are stacks stay open between their planes, up to this number.
MAX_OPEN_FILES = 8
_AXIS_WORDS = {"T": "time points", "Z": "planes", "C": "channels"}

type OpenFile = Callable[[Path], AbstractContextManager[list[Series]]]
type Reporting = Callable[[Path], AbstractContextManager[None]]


@contextmanager
def open_field(field: Field, open_file: OpenFile, reporting: Reporting) -> Iterator[list[Series]]:
    """Yield the field's series. `reporting` names the file that a decoder's error is about."""
    if field.problem:
        raise InputError(f"{field.path}: {field.problem}")
    with open_file(field.path) as found, ExitStack() as others:
        if len(field.files) == 1:
            yield [_with_names(field, series) for series in found]
        else:
            files = _Files(field.path, _only(found, field.path), open_file, reporting, others)
            yield [_joined(field, files)]


class _Files:
    """Reads from any file of a field, once it has proved to be laid out like the `first`."""

    def __init__(
        self, path: Path, first: Series, open_file: OpenFile, reporting: Reporting, kept: ExitStack
    ) -> None:
        self.first, self._first_path = first, path
        self._open_file, self._reporting, self._kept = open_file, reporting, kept
        self._open = {path: first}

    def read(self, path: Path, index: tuple[int, ...]) -> np.ndarray:
        if path not in self._open:
            if len(self._open) >= (MAX_OPEN_FILES if index else 1):
                self._kept.close()
                self._open = {self._first_path: self.first}
            found = self._kept.enter_context(self._open_file(path))
            self._open[path] = self._like_the_first(_only(found, path), path)
        with self._reporting(path):
            return self._open[path].read([*index, *[None] * (len(self.first.axes) - len(index))])

    def _like_the_first(self, series: Series, path: Path) -> Series:
        first = self.first
        if (series.axes, series.shape) != (first.axes, first.shape):
            raise InputError(
                f"{path}: holds {series.axes} {series.shape}, but {self._first_path.name} of the"
                f" same field holds {first.axes} {first.shape}. Check `pattern`, and the files."
            )
        if not np.array_equal(np.asarray(series.palette), np.asarray(first.palette)):
            raise InputError(
                f"{path}: has a different palette from {self._first_path.name} of the same field."
                " Save the files as grey or RGB."
            )
        return series


def _only(found: list[Series], path: Path) -> Series:
    if len(found) != 1:
        what = (
            f"holds {len(found)} images"
            if found
            else "is a continuation or a preview of another file"
        )
        raise InputError(f"{path}: {what}, and so cannot be part of a field. Leave out `pattern`.")
    return found[0]


def _joined(field: Field, files: _Files) -> Series:
    first, last = files.first, field.files[-1]
    sizes = {axis: at + 1 for axis, at in zip("TZC", last[1:], strict=True) if at}
    for axis in sizes:
        if (own := _length(first, axis)) > 1:
            raise InputError(
                f"{field.path}: has {own} {_AXIS_WORDS[axis]} of its own. Give {{{axis.lower()}}}"
                " in `pattern` another name, so that the files stay separate images."
            )
    grid = tuple(sizes.values())

    def read_block(index: tuple[int, ...]) -> np.ndarray:
        file = field.files[np.ravel_multi_index(index[: len(grid)], grid)]
        return files.read(file.path, index[len(grid) :])

    # An axis of length 1 that the field has too would be counted twice, unless as channels.
    own_axes = "".join("C" if axis in sizes else axis for axis in first.axes)
    return replace(
        _with_names(field, first),
        axes="".join(sizes) + own_axes,
        shape=grid + first.shape,
        outer=len(grid) + first.outer,
        read_block=read_block,
        calibration=_calibration(field, first.calibration),
        other_files=[*first.other_files, *(file.path for file in field.files[1:])],
        part="",
    )


def _with_names(field: Field, series: Series) -> Series:
    if not field.channel_names or _length(series, "C") > 1:
        return series
    return replace(series, channel_names=field.channel_names, names_beat_numbers=True)


def _length(series: Series, axis: str) -> int:
    letters = (each if each in "TZYXS" + UNKNOWN else "C" for each in series.axes)
    return math.prod(n for each, n in zip(letters, series.shape, strict=True) if each == axis)


def _calibration(field: Field, own: Calibration) -> Calibration:
    planes = [file.path for file in field.files if not file.t and not file.c]
    frames = [file.path for file in field.files if not file.z and not file.c]
    indexed = indexed_steps(planes, frames)
    return replace(own, z=indexed.z or own.z, t=indexed.t or own.t)
