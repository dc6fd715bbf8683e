"""The network's first layer, which lets it see dim cells beside bright ones."""

from typing import Any

import keras
from keras import KerasTensor, ops

# Intensities are compressed logarithmically from this share of the contrast on.
KNEE = 1 / 40
# The local mean is taken over blocks of this side.
BLOCK = 8
# The linear features are clipped here, so that 8 bits hold them in fine steps. The logarithmic ones
# stay below it by themselves, and still tell brighter pixels apart.
FEATURE_LIMIT = 2.0


@keras.saving.register_keras_serializable("keras_w3")
class InputFeatures(keras.layers.Layer):
    """Gives each channel as it is, on a logarithmic curve, and as its detail on that curve.

    The curve shows cells that one bright object has dimmed. The detail, which is the difference
    from the local mean, shows them where the offset is wrong too, as on a black canvas. With
    `colour`, the image is grey or RGB. It counts as one channel, and two colour differences follow.
    """

    def __init__(self, colour: bool = False, **kwargs: Any) -> None:
        # The curve is too steep for 16-bit floats.
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.colour = colour

    def call(self, image: KerasTensor) -> KerasTensor:
        differences = []
        if self.colour:
            first, last = image[..., 0], image[..., -1]
            # The mean is relative to the first channel, so that grey stored as RGB stays exact.
            grey = first + ops.mean(image - first[..., None], axis=-1)
            differences = [(first - grey)[..., None], (last - grey)[..., None]]
            image = grey[..., None]
        blocks = ops.average_pool(image, BLOCK, BLOCK, padding="same")
        local_mean = ops.image.resize(blocks, ops.shape(image)[1:3], "bilinear")
        linear, *differences = (
            ops.clip(each, -FEATURE_LIMIT, FEATURE_LIMIT) for each in (image, *differences)
        )
        features = [linear, _compressed(image), _compressed(image - local_mean), *differences]
        # TensorFlow would take five times as long to concatenate along so short an axis.
        interleaved = ops.moveaxis(ops.stack(features), 0, 3)
        return ops.reshape(interleaved, (*ops.shape(image)[:3], -1))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return (*shape[:-1], 5 if self.colour else 3 * shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "colour": self.colour}


def features_of(network: keras.Model) -> keras.layers.Layer:
    """Return the layer that feeds the first convolution: the input features, or else the input."""
    first, second = network.layers[:2]
    return second if isinstance(second, InputFeatures) else first


def _compressed(values: KerasTensor) -> KerasTensor:
    """Return a signed logarithm that keeps 0, and about keeps 1 and -1."""
    return ops.sign(values) * ops.log(1 + ops.abs(values) / KNEE) / 4
