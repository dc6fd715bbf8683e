"""Choosing the channels and the scale at which a stack goes into a model. No pixel is read."""

import math
from dataclasses import dataclass, replace

from keras_w3.arguments import as_positive
from keras_w3.errors import InputError
from keras_w3.io.images.arrays import RGB_SAMPLES, Array, array_stack, as_array, stated_axes
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.images.stack import Stack, require_within_limit
from keras_w3.models.record import ModelRecord
from keras_w3.settings import SegmentOptions


@dataclass(frozen=True)
class ModelInput:
    """The stack's `channels`, counted from 0, and the factor by which its planes are resized.

    `scale` is None where the model is to estimate it from the pixels. `nuclei` is a further
    channel, whose nuclei seed the cells.
    """

    channels: tuple[int, ...]
    scale: float | None
    nuclei: int | None = None

    @property
    def all_channels(self) -> tuple[int, ...]:
        return self.channels if self.nuclei is None else (*self.channels, self.nuclei)


def choose_input(
    record: ModelRecord, stack: Stack, options: ReadOptions, diameter: float | None
) -> ModelInput:
    channels = replace(options, inputs=record.inputs).choose(stack).channels
    try:
        scale = record.scale_for(diameter, stack.calibration.pixel_size)
    except InputError as error:
        raise InputError(f"{stack.path}: {error}") from error
    if scale:
        name = f"{stack.path}: the image, enlarged {scale:.1f} times"
        require_within_limit(math.prod(stack.plane_shape) * scale**2, name)
    return ModelInput(channels, scale)


def choose_with_nuclei(
    record: ModelRecord, stack: Stack, read_options: ReadOptions, options: SegmentOptions
) -> ModelInput:
    """As `choose_input`, for options that may name a channel of nuclei."""
    if options.nuclei is None:
        return choose_input(record, stack, read_options, options.diameter)
    nuclei, names = ReadOptions.find(options.nuclei, stack, "nuclei"), stack.channel_names
    others = [at for at in range(len(names)) if at != nuclei]
    advice = "Give the cells' stain as `channel`, or grow the nuclei with `expand`."
    if read_options.channel is None and record.channels == 1:
        only = others if len(others) == 1 and options.expand is None else [nuclei]
        word = names[only[0]] if stack.names_beat_numbers else str(only[0] + 1)
        read_options = replace(read_options, channel=word)
    chosen = choose_input(record, stack, read_options, options.diameter)
    if chosen.channels != (nuclei,):
        return replace(chosen, nuclei=nuclei)
    if options.expand is None:
        raise InputError(f"{stack.path}: `nuclei` was given, but no stain of the cells. {advice}")
    return chosen


def with_z_step(stack: Stack, z_step: float | None) -> Stack:
    """Let a given step between planes, in µm, take the place of the file's."""
    if z_step and "Z" in stack.axes:
        stack.calibration = replace(stack.calibration, z=z_step)
    return stack


def open_array(
    record: ModelRecord, image: Array, options: ReadOptions, pixel_size: float | None
) -> tuple[Stack, ReadOptions]:
    """Return `image` as a stack, with the options by which to choose its channels.

    An array whose axes nobody states is one plane, with the model's channels in the model's order.
    """
    image = as_array("image", image)
    pixel_size = None if pixel_size is None else as_positive("pixel_size", pixel_size)
    axes, last = options.axes or stated_axes(image), image.shape[-1]
    # The last dim of an xarray may have a name, such as "well", that means something else.
    is_named = not str(getattr(image, "dims", ["dim_"])[-1]).startswith("dim_")
    is_plane = len(image.shape) == 3 and not is_named
    if axes is None and len(image.shape) == 2:
        axes = "YX"
    elif axes is None and is_plane and last == record.channels:
        in_order = ",".join(map(str, range(1, last + 1)))
        axes, options = "YXC", replace(options, channel=options.channel or in_order)
    elif axes is None and is_plane and last in RGB_SAMPLES and record.channels == 1:
        axes = "YXS"
    elif axes is None:
        plane = "[H, W], or [H, W, 3 or 4] for RGB"
        raise InputError(
            f"`image` has the shape {image.shape}, and one plane for this model is"
            f" {plane if record.channels == 1 else f'[H, W, {record.channels}]'}. Give `axes` with"
            ' a letter for each axis, such as `axes="CYX"`: Z is depth, T time and C channels.'
        )
    return array_stack("image", image, axes, pixel_size), options
