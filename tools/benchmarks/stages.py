"""Where the time of `Model.segment` goes, and how near the network comes to the machine's limit."""

import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from copy import copy

import keras
import numpy as np
import tensorflow as tf

from keras_w3.graph.normalisation import apply_statistics
from keras_w3.inference.model import Model
from keras_w3.network.storage import load_network

STAGES = ("Normalising and sizing", "Network", "Post-processing")
MEASURING = ("statistics", "baseline", "tile_blocks", "block_statistics", "size")
MAPPING = ("maps", "tile_maps")
RUNS = 5
MATRIX_SIDE = 2048

Signature = Callable[..., dict[str, tf.Tensor]]


def time_stages(model: Model, image: np.ndarray) -> tuple[list[float], float]:
    """Return the median seconds of each of `STAGES`, and the network's GFLOP/s."""
    *seconds, pixels = np.median([_time_once(model, image) for _ in range(RUNS)], axis=0)
    return seconds, pixels * operations_per_pixel(load_network(model.path)) / seconds[1] / 1e9


def _time_once(model: Model, image: np.ndarray) -> tuple[float, float, float, int]:
    spent: dict[str, float] = defaultdict(float)
    tiles: list[tuple[tf.Tensor, tf.Tensor]] = []

    def timed(name: str) -> Signature:
        def call(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            started = time.perf_counter()
            outputs = model.signatures[name](**inputs)
            spent[name] += time.perf_counter() - started
            if name in MAPPING:
                tiles.append((inputs["image"][0], inputs["statistics"][0]))
            return outputs

        return call

    watched = copy(model)
    watched.signatures = {name: timed(name) for name in model.signatures}
    total = timeit.timeit(lambda: watched.segment(image), number=1)
    measuring, mapping = (sum(spent[name] for name in names) for names in (MEASURING, MAPPING))
    # The signatures that run the network also apply the statistics, so that is timed on its own.
    applying = timeit.timeit(lambda: [apply_statistics(*tile) for tile in tiles], number=1)
    pixels = sum(tile.shape.num_elements() for tile, _ in tiles)
    return measuring + applying, mapping - applying, total - measuring - mapping, pixels


def operations_per_pixel(network: keras.Model) -> float:
    """The convolutions' multiplications and additions."""
    side = 64
    sized = keras.models.clone_model(
        network, keras.Input((side, side, network.input_shape[-1] or 1))
    )
    convolutions = (layer for layer in sized.layers if isinstance(layer, keras.layers.Conv2D))
    return sum(2 * np.prod(c.kernel.shape) * (c.output.shape[1] / side) ** 2 for c in convolutions)


def matrix_rate() -> float:
    """GFLOP/s of large float32 products: the better of TensorFlow's and NumPy's."""
    matrix = np.random.default_rng(0).random((MATRIX_SIDE, MATRIX_SIDE), np.float32)
    tensor = tf.constant(matrix)
    products = (lambda: tensor @ tensor, lambda: matrix @ matrix)
    seconds = min(np.median(timeit.repeat(each, number=1, repeat=9)) for each in products)
    return 2 * MATRIX_SIDE**3 / seconds / 1e9
