"""The two U-Nets. Both map [N, H, W, C] to logits [N, H, W, outputs].

The outputs are background, cell, touching and, if there are four, depth. H and W must be multiples
of `size_multiple(network)`.
"""

import math

import keras
from keras import layers

FILTERS = (32, 64, 96, 128)
CLASSIC_FILTERS = (64, 128, 256, 512, 1024)


def build_unet(
    channels: int = 1, outputs: int = 4, widths: tuple[int, ...] = FILTERS
) -> keras.Model:
    """Small, and at half resolution, where convolutions cost a quarter."""
    image = keras.Input((None, None, channels), name="image")
    features = _convolve(_convolve(image, widths[0], kernel=4, stride=2), widths[0])
    skips = []
    for filters in widths[1:]:
        skips.append(features)
        features = _convolve(_convolve(layers.MaxPooling2D()(features), filters), filters)
    for skip in reversed(skips):
        filters = skip.shape[-1]
        coarse = layers.UpSampling2D()(layers.Conv2D(filters, 1)(features))
        features = _convolve(layers.Add()([coarse, skip]), filters)
    subpixels = layers.Conv2D(4 * outputs, 3, padding="same")(features)
    return keras.Model(image, DepthToSpace()(subpixels), name="unet")


def build_classic_unet(channels: int = 1, outputs: int = 3) -> keras.Model:
    """Ronneberger et al. 2015 with padded convolutions, and Xavier's normal initialisation."""
    common = {"padding": "same", "kernel_initializer": "glorot_normal"}

    def convolve_twice(features: keras.KerasTensor, filters: int) -> keras.KerasTensor:
        for _ in range(2):
            features = layers.Conv2D(filters, 3, activation="relu", **common)(features)
        return features

    image = keras.Input((None, None, channels), name="image")
    features, skips = convolve_twice(image, CLASSIC_FILTERS[0]), []
    for filters in CLASSIC_FILTERS[1:]:
        skips.append(features)
        features = convolve_twice(layers.MaxPooling2D()(features), filters)
    for skip in reversed(skips):
        filters = skip.shape[-1]
        coarse = layers.Conv2DTranspose(filters, 2, 2, **common)(features)
        features = convolve_twice(layers.Concatenate()([coarse, skip]), filters)
    return keras.Model(image, layers.Conv2D(outputs, 1, **common)(features), name="classic_unet")


def size_multiple(network: keras.Model) -> int:
    shrinking = (layers.Conv2D, layers.MaxPooling2D)
    return math.prod(layer.strides[0] for layer in network.layers if isinstance(layer, shrinking))


def _convolve(
    features: keras.KerasTensor, filters: int, kernel: int = 3, stride: int = 1
) -> keras.KerasTensor:
    features = layers.Conv2D(filters, kernel, stride, padding="same", use_bias=False)(features)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.95)(features))


@keras.saving.register_keras_serializable("keras_w3")
class DepthToSpace(layers.Layer):
    """Spread [N, H, W, 4 C] over 2×2 blocks, as [N, 2 H, 2 W, C]."""

    def call(self, features: keras.KerasTensor) -> keras.KerasTensor:
        batch, height, width, channels = keras.ops.shape(features)
        half_blocks = keras.ops.reshape(features, (batch, height, width, 2, channels // 2))
        rows = keras.ops.transpose(half_blocks, (0, 1, 3, 2, 4))
        return keras.ops.reshape(rows, (batch, 2 * height, 2 * width, channels // 4))

    def compute_output_shape(self, shape: tuple) -> tuple:
        batch, height, width, channels = shape
        return batch, height and 2 * height, width and 2 * width, channels // 4
