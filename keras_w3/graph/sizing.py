"""The cells' diameter, as the network reads it on a pyramid of the image, and the scale for it."""

import tensorflow as tf

from keras_w3.graph.convolutions import Network
from keras_w3.graph.pixels import flat
from keras_w3.models.outputs import SIZE_OUTPUTS
from keras_w3.settings import (
    MAX_SCALE,
    RESCALED_DIAMETERS,
    SIZE_MULTIPLE,
    SIZING_SIDE,
    UNIT_DIAMETER,
    USUAL_DIAMETERS,
)

# Each level is this many times smaller than the last. Every diameter is measurable on one of them.
LEVEL_STEP, LEVELS = 3, 4
# The side of the part of each level that the network looks at.
WINDOW = 384
# The side of the squares in which the network judges size.
STRIDE = 8
# A level with fewer cell pixels than this is trusted less.
MIN_EVIDENCE = 150.0
# If no level is at least this sure of its cells, the size is unknown.
MIN_CERTAINTY = 0.4


def middle_of(image: tf.Tensor) -> tf.Tensor:
    """Return the part of an image on which its cells' size is estimated."""
    top, left = tf.unstack(tf.maximum(tf.shape(image)[:2] - SIZING_SIDE, 0) // 2, 2)
    return image[top : top + SIZING_SIDE, left : left + SIZING_SIDE]


def estimate_diameter(network: Network, normalised: tf.Tensor) -> tf.Tensor:
    """Return the median cell's diameter in pixels, or 0 if no cell is seen clearly.

    `network` gives the `SIZE_OUTPUTS`. The level on which it is surest of its cells decides.
    """
    certainties, diameters = read_levels(network, normalised)
    best = tf.argmax(certainties)
    return tf.where(certainties[best] >= MIN_CERTAINTY, diameters[best], 0.0)


def scale_for_diameter(diameter: tf.Tensor) -> tf.Tensor:
    """Return the factor that brings cells of an unusual size to one that is outlined well."""
    is_unusual = (diameter > 0) & (diameter != tf.clip_by_value(diameter, *USUAL_DIAMETERS))
    factor = tf.clip_by_value(diameter, *RESCALED_DIAMETERS) / diameter
    return tf.where(is_unusual, tf.minimum(factor, MAX_SCALE), 1.0)


def read_levels(network: Network, normalised: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each level's certainty from 0 to 1, and its diameter in the image's own pixels."""

    def read_next(level: tf.Tensor, image: tf.Tensor, found: tf.Tensor) -> list[tf.Tensor]:
        certainty, diameter = _read_window(network, _busiest_window(image))
        row = tf.stack([certainty, diameter * LEVEL_STEP**level])
        smaller = tf.nn.avg_pool2d(image[None], LEVEL_STEP, LEVEL_STEP, "SAME")[0]
        return [level + 1, smaller, tf.concat([found, row[None]], 0)]

    # A loop, so that the graph holds the network's weights only once.
    _, _, found = tf.while_loop(
        lambda level, image, _: (
            (level == 0) | (level < LEVELS) & (tf.reduce_min(tf.shape(image)[:2]) >= SIZE_MULTIPLE)
        ),
        read_next,
        [tf.constant(0.0), normalised, tf.zeros([0, 2])],
        shape_invariants=[tf.TensorShape(shape) for shape in ([], [None] * 3, [None, 2])],
    )
    return found[:, 0], found[:, 1]


def _read_window(network: Network, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    shape = tf.shape(image)[:2]
    padded = tf.pad(image, [[0, -shape[0] % SIZE_MULTIPLE], [0, -shape[1] % SIZE_MULTIPLE], [0, 0]])
    rows, columns = tf.unstack((shape + STRIDE // 2) // STRIDE, 2)
    logits = network(padded[None])[0, :rows, :columns]
    log_diameter, in_range = (
        flat(logits[..., SIZE_OUTPUTS.index(name)]) for name in ("log_diameter", "in_range")
    )
    chance = tf.sigmoid(in_range)
    # Weighted by its own square, a chance counts where there are cells, however few they are.
    weights = chance**2
    total = tf.reduce_sum(weights)
    certainty = tf.reduce_sum(weights * chance) / (total + MIN_EVIDENCE / STRIDE**2)
    mean = tf.math.divide_no_nan(tf.reduce_sum(weights * log_diameter), total)
    return certainty, UNIT_DIAMETER * 2**mean


def _busiest_window(image: tf.Tensor) -> tf.Tensor:
    """Return the window with the most detail, since a sparse field may be empty elsewhere."""
    blocks = tf.nn.avg_pool2d(image[None], STRIDE, STRIDE, "SAME")
    surroundings = tf.nn.avg_pool2d(blocks, 3, 1, "SAME")
    # The root keeps one bright object from outweighing many cells.
    detail = tf.reduce_mean(tf.sqrt(tf.abs(blocks - surroundings)), axis=-1, keepdims=True)
    coarse = tf.nn.avg_pool2d(detail, 4, 4, "SAME")
    step = 4 * STRIDE
    busyness = tf.nn.avg_pool2d(coarse, WINDOW // step, 1, "SAME")[0, ..., 0]
    best = tf.unravel_index(tf.argmax(flat(busyness), output_type=tf.int32), tf.shape(busyness))
    room = tf.maximum(tf.shape(image)[:2] - WINDOW, 0)
    corner = tf.clip_by_value((best + 1) * step - WINDOW // 2, 0, room)
    return image[corner[0] : corner[0] + WINDOW, corner[1] : corner[1] + WINDOW]
