"""The overlay of cell outlines on an array."""

import numpy as np

from keras_w3.arguments import Channels
from keras_w3.io.annotations.masks import read_ids
from keras_w3.io.images.arrays import Array, image_and_label_stacks, in_stored_order
from keras_w3.io.images.channels import ReadOptions
from keras_w3.labels.overlay import draw_overlay


def overlay(
    image: Array, labels: Array, *, axes: str | None = None, channel: Channels | None = None
) -> np.ndarray:
    """Draw each cell's outline, in a colour of its own, over the image in grey.

    Parameters
    ----------
    image : array
        The raw intensities. It has the shape of `labels`, with or without an axis of channels.
    labels : array of whole numbers
        Each positive value is one cell.
    axes : str, optional
        A letter for each axis of `image`, such as "TCYX". An xarray's dims serve too. By default,
        the axis that `labels` lacks holds the channels.
    channel : str, int or list of them, optional
        The channels to show, by name or by number from 1. By default, the sum of all.

    Returns
    -------
    numpy.ndarray
        RGB as uint8, with the shape of `labels` and a last axis of length 3.

    Examples
    --------
    >>> picture = keras_w3.overlay(image, truth)
    >>> picture.shape, picture.dtype.name
    ((256, 256, 3), 'uint8')
    """
    options = ReadOptions.given(channel, axes)
    stack, masks = image_and_label_stacks(image, labels, options.axes)
    channels = options.choose(stack).channels
    pictures = np.empty((stack.planes, *stack.plane_shape, 3), np.uint8)
    for plane in range(stack.planes):
        pictures[plane] = draw_overlay(stack.read(plane, channels), read_ids(masks, plane))
    return in_stored_order(pictures, stack)
