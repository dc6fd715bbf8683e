"""The loss, as layers: a weight map is an input, which a plain Keras loss cannot take."""

from typing import Any

import keras
from keras import KerasTensor, ops


def weighted_cross_entropy(
    logits: KerasTensor, classes: KerasTensor, weights: KerasTensor
) -> KerasTensor:
    """Eq. 2 as a mean over pixels. A pixel of negative class adds nothing, whatever its weight."""
    # Plane by plane, because reductions over so short an axis are slow on a CPU.
    planes = ops.unstack(logits, axis=-1)
    highest = planes[0]
    for plane in planes[1:]:
        highest = ops.maximum(highest, plane)
    highest = ops.stop_gradient(highest)
    log_total = highest + ops.log(sum(ops.exp(plane - highest) for plane in planes))
    surprise = sum(
        ops.cast(ops.equal(classes, index), logits.dtype) * (log_total - plane)
        for index, plane in enumerate(planes)
    )
    return ops.mean(weights * surprise)


@keras.saving.register_keras_serializable("keras_w3")
class WeightedCrossEntropy(keras.layers.Layer):
    """Adds the weighted cross-entropy to the model's loss, and returns the logits.

    Call it on logits [N, H, W, classes], integer classes [N, H, W] and weights [N, H, W].
    It computes in float32 under any dtype policy.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, logits: KerasTensor, classes: KerasTensor, weights: KerasTensor) -> KerasTensor:
        self.add_loss(weighted_cross_entropy(logits, classes, weights))
        return logits


@keras.saving.register_keras_serializable("keras_w3")
class DepthLoss(keras.layers.Layer):
    """Adds the error of the depth output, inside annotated cells only, and returns the logits."""

    WEIGHT = 4.0

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, logits: KerasTensor, depth: KerasTensor) -> KerasTensor:
        surprise = ops.softplus(logits) - depth * logits
        # Less the targets' own entropy, so that a perfect output scores 0.
        floor = -sum(share * ops.log(ops.maximum(share, 1e-7)) for share in (depth, 1 - depth))
        self.add_loss(self.WEIGHT * ops.mean(ops.where(depth > 0, surprise - floor, 0.0)))
        return logits


def attach_losses(network: keras.Model) -> keras.Model:
    """Wrap `network` in a model that `fit` can train on the batches of `make_dataset`."""
    inputs = {
        "image": keras.Input(network.input_shape[1:], name="image"),
        "classes": keras.Input((None, None), dtype="int32", name="classes"),
        "weights": keras.Input((None, None), name="weights"),
        "depth": keras.Input((None, None), name="depth"),
    }
    logits = network(inputs["image"])
    outputs = [
        WeightedCrossEntropy()(logits[..., :3], inputs["classes"], inputs["weights"]),
        DepthLoss()(logits[..., 3], inputs["depth"]),
    ]
    return keras.Model(inputs, outputs)
