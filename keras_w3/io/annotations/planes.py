"""The plane of an image that each of a file's outlines was drawn on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotations.outlines import Outline
from keras_w3.io.images.stack import Stack


def by_plane(outlines: Sequence[Outline], image: Stack, path: Path) -> dict[int, list[Outline]]:
    """Group the outlines by the number of their plane. Their channel does not matter."""
    if not outlines:
        return {plane: [] for plane in range(image.planes)}
    if image.planes == 1:
        return {0: [_on_single_plane(outline, image) for outline in outlines]}
    groups = defaultdict(list)
    for outline in outlines:
        index = _index(outline, image)
        if index is None and not outline.rings:
            continue
        if index is None:
            raise InputError(
                f"{path}: outline {outline.name} does not say which"
                f" {' and '.join(image.axes[:-2])} of {image.path} it is on. Open that stack, and"
                " draw the outline on its plane."
            )
        if not all(0 <= at < size for at, size in zip(index, image.shape, strict=False)):
            raise InputError(
                f"{path}: outline {outline.name} is on none of the planes of {image.path}. Give"
                " the stack that it was drawn on."
            )
        plane = int(np.ravel_multi_index(index, image.shape[:-2]))
        groups[plane].append(replace(outline, plane=None))
    # If there are only points and lines, they are passed on so that `paint` reports it.
    return groups or {0: list(outlines)}


def _on_single_plane(outline: Outline, image: Stack) -> Outline:
    """Clear the outline's position if it only names a channel.

    Any other position stays, so that outlines from several planes are never merged into one.
    """
    z, t = outline.plane or (None, None)
    index = outline.array_index or ((z,) if z is not None and t is None else ())
    if len(index) == 1 and index[0] < len(image.channel_names) > 1:
        return replace(outline, plane=None)
    return replace(outline, plane=outline.array_index or outline.plane)


def _index(outline: Outline, image: Stack) -> tuple[int, ...] | None:
    """Return the outline's position along the image's T and Z, or None if it lacks one."""
    axes = image.axes[:-2]
    if outline.array_index:
        # napari shows channels either as an axis, or as a layer each.
        with_channels = [axis for axis in image.stored_axes if axis in axes + "C"]
        without = [axis for axis in with_channels if axis != "C"]
        for shown in (without, with_channels):
            if len(shown) == len(outline.array_index):
                return tuple(outline.array_index[shown.index(axis)] for axis in axes)
    if outline.plane is None:
        return None
    z, t = outline.plane
    if len(axes) == 2:
        return None if z is None or t is None else (t, z)
    # Fiji does not say whether the planes of a plain stack are depth or time.
    return (-1,) if z and t else (z or t or 0,)
