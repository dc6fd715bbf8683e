"""Choosing where to train, and in which number format."""

import timeit
from dataclasses import dataclass

import keras
import tensorflow as tf

# A smaller gain is not worth the coarser numbers.
MIN_BFLOAT16_SPEEDUP = 1.3
# Noise in a timing does not reach this factor, so a fit by steps still repeats.
MIN_SINGLE_CROP_SLOWDOWN = 4


@dataclass(frozen=True)
class Device:
    strategy: tf.distribute.Strategy
    precision: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} in {self.precision}"


class SharedLossScale(keras.optimizers.LossScaleOptimizer):
    """Skips a step that overflows on any device. Keras checks only the first, which lets NaN in."""

    def check_finite(self, grads: list[tf.Tensor]) -> tf.Tensor:
        overflows = tf.cast(~super().check_finite(grads), tf.float32)
        return tf.distribute.get_replica_context().all_reduce("SUM", overflows) == 0


def choose_device(precision: str, repeatable: bool = False) -> Device:
    """Take every visible GPU or else the CPU. `precision` is a Keras dtype policy, or "auto".

    A `repeatable` choice rests on no timing.
    """
    gpus = tf.config.list_logical_devices("GPU")
    devices = gpus or tf.config.list_logical_devices("CPU")
    if precision == "auto" and gpus:
        precision = "mixed_float16"
    elif precision == "auto" and repeatable:
        precision = "float32"
    elif precision == "auto":
        speedup = _convolution_seconds(tf.float32) / _convolution_seconds(tf.bfloat16)
        precision = "mixed_bfloat16" if speedup > MIN_BFLOAT16_SPEEDUP else "float32"
    kind = devices[0].device_type
    if len(devices) == 1:
        return Device(tf.distribute.get_strategy(), precision, f"the {kind}")
    strategy = tf.distribute.MirroredStrategy([device.name for device in devices])
    return Device(strategy, precision, f"{len(devices)} {kind}s")


def avoid_slow_single_crops(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Repeat the single crop that a device gets, if that is faster. The gradient stays the same.

    On processors without AVX-512, oneDNN trains on a single crop tens of times slower than on two.
    """
    single, double = (_convolution_seconds(tf.float32, crops) for crops in (1, 2))
    if single < MIN_SINGLE_CROP_SLOWDOWN * double:
        return batches
    return batches.map(lambda batch: {name: tf.repeat(batch[name], 2, axis=0) for name in batch})


def _convolution_seconds(dtype: tf.DType, crops: int = 4) -> float:
    """Time a typical layer, forwards and backwards."""
    features, kernel = tf.ones([crops, 32, 32, 64], dtype), tf.ones([3, 3, 64, 64], dtype)

    @tf.function(autograph=False)
    def step(features: tf.Tensor, kernel: tf.Tensor) -> list[tf.Tensor]:
        output = tf.nn.conv2d(features, kernel, 1, "SAME")
        return tf.gradients(output, [features, kernel], output)

    try:
        return min(timeit.repeat(lambda: step(features, kernel), number=1, repeat=4))
    except tf.errors.OpError:  # Not every build has bfloat16 kernels.
        return float("inf")
