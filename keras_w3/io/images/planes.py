"""Planes held in memory, for training and the tools around it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.images.channels import ChannelChoice, ReadOptions
from keras_w3.io.images.stack import Stack, open_stack


@dataclass(frozen=True)
class Plane:
    """One plane in memory. `pixels` is [H, W], or [H, W, C] for RGB or several channels.

    `pixel_size` is in µm. `inputs` names the network inputs that the channels become, with one
    entry for grey and for RGB as grey.
    """

    pixels: np.ndarray
    pixel_size: float | None
    inputs: tuple[str, ...]


def read_plane(stack: Stack, plane: int, choice: ChannelChoice) -> Plane:
    pixels = stack.read(plane, choice.channels)
    pixels = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    return Plane(pixels, stack.calibration.pixel_size, choice.inputs)


def read_image(path: Path, read_options: ReadOptions | None = None) -> Plane:
    """Read a file that holds one plane."""
    read_options = read_options or ReadOptions()
    with open_stack(path, axes=read_options.axes) as stack:
        require_one_plane(stack)
        return read_plane(stack, 0, read_options.choose(stack))


def require_one_plane(stack: Stack) -> None:
    if stack.planes > 1:
        raise InputError(
            f"{stack.path}: holds {stack.axes} {stack.shape}, not one 2D image."
            " Save the plane as a file of its own."
        )
