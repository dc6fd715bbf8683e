"""A small U-Net that works at half resolution, where convolutions cost a quarter."""

import keras
from keras import layers

FILTERS = (32, 64, 96, 128)
SIZE_MULTIPLE = 2 ** len(FILTERS)
OUTPUTS = 4


def build_unet(channels: int = 1) -> keras.Model:
    """Map [N, H, W, `channels`] to logits [N, H, W, 4]: background, cell, touching and depth.

    H and W must be multiples of `SIZE_MULTIPLE`.
    """
    image = keras.Input((None, None, channels), name="image")
    features = _convolve(_convolve(image, FILTERS[0], kernel=4, stride=2), FILTERS[0])
    skips = []
    for filters in FILTERS[1:]:
        skips.append(features)
        features = _convolve(_convolve(layers.MaxPooling2D()(features), filters), filters)
    for skip in reversed(skips):
        filters = skip.shape[-1]
        coarse = layers.UpSampling2D()(layers.Conv2D(filters, 1)(features))
        features = _convolve(layers.Add()([coarse, skip]), filters)
    subpixels = layers.Conv2D(4 * OUTPUTS, 3, padding="same")(features)
    return keras.Model(image, DepthToSpace()(subpixels), name="unet")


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
