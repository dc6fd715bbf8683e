"""The two U-Nets. Both map [N, H, W, C] to logits [N, H, W, outputs].

H and W must be multiples of `size_multiple(network)`.
"""

import math
import random
from collections.abc import Callable, Sequence

import keras
from keras import layers

from keras_w3.models.outputs import CLASSES, MAPS, SIZE_OUTPUTS, outputs_of
from keras_w3.network.features import InputFeatures

FILTERS = (32, 64, 96, 128)
MAPS_LAYER, SIZE_LAYER = "maps", "size"
CLASSIC_FILTERS = (64, 128, 256, 512, 1024)


def build_unet(
    channels: int = 1,
    outputs: Sequence[str] = MAPS,
    widths: tuple[int, ...] = FILTERS,
    seed: int = 0,
) -> keras.Model:
    """Build a small U-Net that works at half resolution, where convolutions cost a quarter.

    With one channel, it takes RGB too.
    """
    convolution = _seeded(keras.initializers.GlorotUniform, seed)

    def convolve(
        features: keras.KerasTensor, filters: int, kernel: int = 3, stride: int = 1
    ) -> keras.KerasTensor:
        features = convolution(filters, kernel, stride, use_bias=False)(features)
        return layers.ReLU()(layers.BatchNormalization(momentum=0.95)(features))

    image = keras.Input((None, None, None if channels == 1 else channels), name="image")
    features = InputFeatures(colour=channels == 1)(image)
    features = convolve(convolve(features, widths[0], kernel=4, stride=2), widths[0])
    skips, decoded = [], []
    for filters in widths[1:]:
        skips.append(features)
        features = convolve(convolve(layers.MaxPooling2D()(features), filters), filters)
    for skip in reversed(skips):
        filters = skip.shape[-1]
        coarse = layers.UpSampling2D()(convolution(filters, 1)(features))
        features = convolve(layers.Add()([coarse, skip]), filters)
        decoded.append(features)
    maps = [name for name in outputs if name not in SIZE_OUTPUTS]
    logits = DepthToSpace(name=MAPS_LAYER)(convolution(4 * len(maps), 3)(features))
    if len(maps) < len(outputs):
        # Size is judged at an eighth of the resolution, where it costs little and sees far.
        size = convolution(len(SIZE_OUTPUTS), 1, name=SIZE_LAYER)(convolve(decoded[-3], widths[0]))
        logits = layers.Concatenate()([logits, layers.UpSampling2D(8)(size)])
    return keras.Model(image, logits, name="unet")


def without_size_outputs(network: keras.Model) -> keras.Model:
    """Return the part of `network` that labels are made from. It shares the weights."""
    if set(SIZE_OUTPUTS).isdisjoint(outputs_of(network.output_shape)):
        return network
    return keras.Model(network.input, network.get_layer(MAPS_LAYER).output, name=network.name)


def size_outputs_only(network: keras.Model) -> keras.Model | None:
    """Return the part of `network` that gives the `SIZE_OUTPUTS` at an eighth of the size."""
    if set(SIZE_OUTPUTS).isdisjoint(outputs_of(network.output_shape)):
        return None
    return keras.Model(network.input, network.get_layer(SIZE_LAYER).output)


def build_classic_unet(
    channels: int = 1, outputs: Sequence[str] = CLASSES, seed: int = 0
) -> keras.Model:
    """Build the U-Net of Ronneberger et al. 2015, with padding and Xavier normal initialisation."""
    convolution = _seeded(keras.initializers.GlorotNormal, seed)

    def convolve_twice(features: keras.KerasTensor, filters: int) -> keras.KerasTensor:
        for _ in range(2):
            features = convolution(filters, 3, activation="relu")(features)
        return features

    image = keras.Input((None, None, channels), name="image")
    features, skips = convolve_twice(image, CLASSIC_FILTERS[0]), []
    for filters in CLASSIC_FILTERS[1:]:
        skips.append(features)
        features = convolve_twice(layers.MaxPooling2D()(features), filters)
    for skip in reversed(skips):
        filters = skip.shape[-1]
        coarse = convolution(filters, 2, 2, kind=layers.Conv2DTranspose)(features)
        features = convolve_twice(layers.Concatenate()([coarse, skip]), filters)
    return keras.Model(image, convolution(len(outputs), 1)(features), name="classic_unet")


def size_multiple(network: keras.Model) -> int:
    shrinking = (layers.Conv2D, layers.MaxPooling2D)
    return math.prod(layer.strides[0] for layer in network.layers if isinstance(layer, shrinking))


def _seeded(initialiser: type, seed: int) -> Callable[..., layers.Layer]:
    """Return a maker of padded convolutions, whose weights come from no global generator."""
    seeds = random.Random(seed)

    def convolution(*sizes: int, kind: type = layers.Conv2D, **options: object) -> layers.Layer:
        first_weights = initialiser(seeds.randint(1, 10**9))
        return kind(*sizes, padding="same", kernel_initializer=first_weights, **options)

    return convolution


@keras.saving.register_keras_serializable("keras_w3")
class DepthToSpace(layers.Layer):
    """Spread [N, H, W, 4 C] over 2×2 blocks, as [N, 2 H, 2 W, C]."""

    def call(self, features: keras.KerasTensor) -> keras.KerasTensor:
        return keras.ops.depth_to_space(features, 2)

    def compute_output_shape(self, shape: tuple) -> tuple:
        batch, height, width, channels = shape
        return batch, height and 2 * height, width and 2 * width, channels // 4
