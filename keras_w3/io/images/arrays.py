"""NumPy, dask and xarray arrays as stacks, which are read one plane at a time as files are."""

from pathlib import Path
from typing import Any

import numpy as np

from keras_w3.arguments import wrong
from keras_w3.errors import UsageError
from keras_w3.io.images.calibration import Calibration
from keras_w3.io.images.series import Series
from keras_w3.io.images.stack import Stack

# This stands for a NumPy, dask, zarr or xarray array, or nested lists, which share no type.
type Array = Any

_AXIS_OF_DIM = {
    **dict.fromkeys(("t", "time", "frame"), "T"),
    **dict.fromkeys(("z", "plane", "slice"), "Z"),
    **dict.fromkeys(("c", "ch", "channel", "channels"), "C"),
    **dict.fromkeys(("y", "row"), "Y"),
    **dict.fromkeys(("x", "col", "column"), "X"),
    **dict.fromkeys(("s", "rgb", "rgba"), "S"),
}
RGB_SAMPLES = (3, 4)


def as_array(name: str, value: Array) -> Array:
    """Check that `value` is an array of real numbers, without computing a lazy one."""
    try:
        array = value if isinstance(getattr(value, "dtype", None), np.dtype) else np.asarray(value)
    except ValueError as error:
        raise wrong(name, "an array, with rows of one length", value) from error
    if array.dtype.kind not in "buif" or len(array.shape) < 2 or 0 in array.shape:
        raise wrong(name, "an array of real numbers, with rows and columns", value)
    return array


def stated_axes(array: Array) -> str | None:
    """Return the axes that an xarray's dims name, or None unless all of them are understood."""
    axes = "".join(_AXIS_OF_DIM.get(str(dim).lower(), "?") for dim in getattr(array, "dims", ()))
    return axes if set("YX") <= set(axes) and len(set(axes) - {"?"}) == len(axes) else None


def array_stack(
    name: str, array: Array, axes: str, pixel_size: float | None = None, guessed: str = ""
) -> Stack:
    """Return `array` as a stack. `guessed` are those of its `axes` that nobody stated."""
    if len(axes) != len(array.shape):
        raise wrong("axes", f"a letter for each axis of `{name}`, of shape {array.shape}", axes)
    if "S" in axes and array.shape[axes.index("S")] not in RGB_SAMPLES:
        raise UsageError(
            f"`axes` calls an axis of length {array.shape[axes.index('S')]} S, which is for RGB"
            " and RGBA. Call it C for channels."
        )
    series = Series(
        axes,
        tuple(array.shape),
        outer=min(axes.index("Y"), axes.index("X")),
        read_block=lambda index: np.asarray(array[index]),
        calibration=Calibration(pixel_size, pixel_size),
        channel_names=_channel_names(array, axes),
        guessed=guessed,
    )
    return Stack(Path(f"`{name}`"), series)


def image_and_label_stacks(
    image: Array,
    labels: Array,
    axes: str | None,
    pixel_size: float | None = None,
    names: tuple[str, str] = ("image", "labels"),
) -> tuple[Stack, Stack]:
    """Return both as stacks. The labels have the image's axes, without that of its channels.

    If nothing states the axes, the one that the labels lack is taken for the channels.
    """
    image, labels = as_array(names[0], image), as_array(names[1], labels)
    stated = axes or stated_axes(image)
    # Keras gives labels a last axis of length 1, which holds no columns.
    is_surplus = len(labels.shape) > len(_label_axes(stated or "YX"))
    labels = labels[..., 0] if is_surplus and labels.shape[-1] == 1 else labels
    axes = stated or _axes_beside_labels(image.shape, labels.shape, names)
    stack = array_stack(names[0], image, axes, pixel_size, guessed="" if stated else "S")
    own = stated_axes(labels) or ""
    label_axes = own if stated and sorted(own) == sorted(_label_axes(axes)) else _label_axes(axes)
    expected = tuple(image.shape[axes.index(axis)] for axis in label_axes)
    if tuple(labels.shape) != expected:
        raise wrong(names[1], f"of shape {expected}, as `{names[0]}` has the axes {axes}", labels)
    return stack, array_stack(names[1], labels, label_axes)


def in_stored_order(planes: np.ndarray, stack: Stack) -> np.ndarray:
    """Give `planes` [plane, Y, X, ...] the axes of the stack's array, without its channels."""
    axes, sizes = _label_axes(stack.stored_axes), dict(zip(stack.axes, stack.shape, strict=True))
    ordered = sorted(axes, key="TZYX".index)
    whole = planes.reshape(*(sizes.get(axis, 1) for axis in ordered), *planes.shape[3:])
    return np.moveaxis(whole, range(len(axes)), list(map(axes.index, ordered)))


def _label_axes(axes: str) -> str:
    return axes.replace("C", "").replace("S", "")


def _axes_beside_labels(
    image: tuple[int, ...], labels: tuple[int, ...], names: tuple[str, str]
) -> str:
    axes = "TZYX"[-len(labels) :]
    extra = [at for at in range(len(image)) if (*image[:at], *image[at + 1 :]) == labels]
    if len(axes) == len(labels) and image == labels:
        return axes
    if len(axes) == len(labels) and len(extra) == 1:
        is_colour = extra[0] == len(labels) and image[-1] in RGB_SAMPLES
        return axes[: extra[0]] + ("S" if is_colour else "C") + axes[extra[0] :]
    cure = (
        'Give `axes`, such as `axes="TCYX"`.'
        if extra
        else "Give an image and labels of the same field."
    )
    raise UsageError(
        f"`{names[0]}` has the shape {image} and `{names[1]}` {labels}, so it is unclear which of"
        f" their axes go together. {cure}"
    )


def _channel_names(array: Array, axes: str) -> list[str]:
    """Return the names in an xarray's coordinates for its channels, if they are text."""
    if "C" not in axes or not hasattr(array, "dims"):
        return []
    names = array[array.dims[axes.index("C")]].values.tolist()
    return names if all(isinstance(name, str) for name in names) else []
