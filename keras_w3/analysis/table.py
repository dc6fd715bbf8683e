"""The table of cells: a row for each, with its position, size, shape and intensities."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from keras_w3.arguments import as_axes, as_positive
from keras_w3.io.annotations.mask_faults import require_not_an_image
from keras_w3.io.annotations.masks import read_ids
from keras_w3.io.images.arrays import Array, image_and_label_stacks, stated_axes
from keras_w3.io.images.stack import Stack
from keras_w3.labels.cells import renumber
from keras_w3.labels.measures import Columns, mean_intensity, measure_shapes


def measure(
    labels: Array,
    image: Array | None = None,
    *,
    axes: str | None = None,
    pixel_size: float | None = None,
) -> dict[str, np.ndarray]:
    """Measure every cell's position, size, shape and mean intensities.

    Parameters
    ----------
    labels : array of whole numbers
        Each positive value is one cell in its plane. The values need not be consecutive.
    image : array, optional
        The raw intensities. It has the shape of `labels`, with or without an axis of channels.
    axes : str, optional
        A letter for each axis of `image`, such as "TCYX", or of `labels` if there is no image.
        An xarray's dims serve too. By default, the axis that `labels` lacks holds the channels.
    pixel_size : float, optional
        In µm. With it, lengths and areas are given in µm too.

    Returns
    -------
    dict of str to numpy.ndarray
        The columns of the table that `segment` writes, as `pandas.DataFrame` takes them. A stack's
        rows also have their `t` and `z` or, if the axes are not known, their `plane`, from 1.

    Examples
    --------
    >>> labels = np.array([[0, 4, 4], [7, 4, 4]])
    >>> table = keras_w3.measure(labels, 10 * labels)
    >>> table["label"].tolist(), table["area_px"].tolist(), table["mean_c1"].tolist()
    ([4, 7], [4, 1], [40.0, 70.0])
    """
    axes = as_axes(axes)
    pixel_size = None if pixel_size is None else as_positive("pixel_size", pixel_size)
    names = ("labels" if image is None else "image", "labels")
    pixels = labels if image is None else image
    stack, masks = image_and_label_stacks(pixels, labels, axes, pixel_size, names)
    tables = []
    for plane in range(stack.planes):
        ids = read_ids(masks, plane)
        cells = np.maximum(renumber(ids), 0)
        require_not_an_image(cells, masks.path)
        position = {axis.lower(): at for axis, at in stack.position(plane).items()}
        if position and not (axes or stated_axes(pixels)):
            position = {"plane": plane}
        table = {name: np.full(cells.max(), at + 1) for name, at in position.items()}
        table |= measure_shapes(cells, stack.calibration.pixel)
        table["label"] = np.unique(ids[ids > 0])
        tables.append(table if image is None else table | measure_channels(cells, stack, plane))
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def measure_channels(
    labels: np.ndarray, stack: Stack, plane: int, at_hand: Mapping[int, np.ndarray] | None = None
) -> Columns:
    """Return each cell's mean in every channel. Channels in `at_hand` are not read again."""
    uses, columns = Counter(stack.channel_names), {}
    for channel, name in enumerate(stack.channel_names):
        values = (at_hand or {}).get(channel)
        if values is None:
            values = stack.read(plane, [channel])[..., 0]
        title = name if name and uses[name] == 1 else f"c{channel + 1}"
        columns[f"mean_{title}"] = mean_intensity(labels, values)
    return columns
