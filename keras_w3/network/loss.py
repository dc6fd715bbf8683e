"""The loss, as layers: a weight map is an input, which a plain Keras loss cannot take."""

from typing import Any

import keras
from keras import KerasTensor, ops

from keras_w3.models.outputs import CELL, CLASSES, DEPTH, PROBABILITIES, TOUCHING, outputs_of
from keras_w3.network.missed_cells import MissedCells
from keras_w3.settings import Settings


def weighted_cross_entropy(
    logits: KerasTensor,
    classes: KerasTensor,
    weights: KerasTensor,
    likelihood: KerasTensor | None = None,
) -> KerasTensor:
    """Return the paper's Eq. 2 as a mean over pixels.

    A pixel of negative class adds nothing, whatever its weight. `likelihood` [N, H, W, classes]
    weights each class's probability by how well that class would explain the pixel's label.
    """
    # The work is done plane by plane, because reductions over so short an axis are slow on a CPU.
    planes = ops.unstack(logits, axis=-1)
    highest = planes[0]
    for plane in planes[1:]:
        highest = ops.maximum(highest, plane)
    highest = ops.stop_gradient(highest)
    log_total = highest + ops.log(sum(ops.exp(plane - highest) for plane in planes))
    if likelihood is None:
        cross_entropy = sum(
            ops.cast(ops.equal(classes, index), logits.dtype) * (log_total - plane)
            for index, plane in enumerate(planes)
        )
    else:
        shares = ops.unstack(likelihood, axis=-1)
        right = sum(s * ops.exp(p - log_total) for s, p in zip(shares, planes, strict=True))
        cross_entropy = ops.where(classes >= 0, -ops.log(right + 1e-20), 0.0)
    return ops.mean(weights * cross_entropy)


def lovasz_softmax(
    logits: KerasTensor, classes: KerasTensor, likelihood: KerasTensor | None = None
) -> KerasTensor:
    """Return the Lovász-softmax loss (Berman et al. 2018), averaged over cell and touching.

    It is a smooth 1 - IoU over the batch. The error of a false positive pixel is scaled by 1 minus
    its class's `likelihood`.
    """
    probabilities = ops.reshape(ops.softmax(logits), (-1, len(CLASSES)))
    classes = ops.reshape(classes, (-1,))
    losses, present = [], []
    for index in (CELL, TOUCHING):
        truth = ops.cast(ops.equal(classes, index), logits.dtype)
        # With no error an unannotated pixel sorts last, where it changes nothing.
        errors = ops.where(classes >= 0, ops.abs(truth - probabilities[:, index]), 0.0)
        if likelihood is not None:
            errors *= 1 - (1 - truth) * ops.reshape(likelihood[..., index], (-1,))
        order = ops.argsort(-errors)
        errors, truth = ops.take(errors, order), ops.take(truth, order)
        total = ops.sum(truth)
        jaccard_loss = 1 - (total - ops.cumsum(truth)) / (total + ops.cumsum(1 - truth))
        losses.append(ops.sum(errors * ops.diff(ops.pad(jaccard_loss, [[1, 0]]))))
        present.append(ops.minimum(total, 1.0))
    return ops.sum(ops.stack(losses) * ops.stack(present)) / ops.maximum(sum(present), 1.0)


def depth_error(logits: KerasTensor, depth: KerasTensor) -> KerasTensor:
    """Return the distance map's loss, as a mean over pixels.

    It is the binary cross-entropy inside annotated cells, less its least possible value.
    """
    cross_entropy = ops.softplus(logits) - depth * logits
    least = -sum(share * ops.log(ops.maximum(share, 1e-7)) for share in (depth, 1 - depth))
    return ops.mean(ops.where(depth > 0, cross_entropy - least, 0.0))


class _LossLayer(keras.layers.Layer):
    """Adds a float32 term to the model's loss, under any dtype policy, and returns the logits."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})


@keras.saving.register_keras_serializable("keras_w3")
class WeightedCrossEntropy(_LossLayer):
    """Adds the weighted cross-entropy to the model's loss, and returns the logits.

    Call it on logits [N, H, W, classes], integer classes [N, H, W] and weights [N, H, W].

    Examples
    --------
    >>> layer = keras_w3.WeightedCrossEntropy()
    >>> logits = layer(np.zeros((1, 2, 2, 3)), np.ones((1, 2, 2), int), np.ones((1, 2, 2)))
    >>> round(float(layer.losses[0]), 3)
    1.099
    """

    def call(
        self,
        logits: KerasTensor,
        classes: KerasTensor,
        weights: KerasTensor,
        likelihood: KerasTensor | None = None,
    ) -> KerasTensor:
        self.add_loss(weighted_cross_entropy(logits, classes, weights, likelihood))
        return logits


@keras.saving.register_keras_serializable("keras_w3")
class LovaszSoftmax(_LossLayer):
    def call(
        self,
        logits: KerasTensor,
        classes: KerasTensor,
        weights: KerasTensor,
        likelihood: KerasTensor | None = None,
    ) -> KerasTensor:
        self.add_loss(lovasz_softmax(logits, ops.where(weights > 0, classes, -1), likelihood))
        return logits


@keras.saving.register_keras_serializable("keras_w3")
class DepthLoss(_LossLayer):
    WEIGHT = 4.0
    MAX_EMPHASIS = 5.0

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.annotated_share = self.add_weight(shape=(), initializer="ones", trainable=False)

    def call(self, logits: KerasTensor, depth: KerasTensor) -> KerasTensor:
        # Fewer outlines raise the weight map's cell weights by this factor, so this loss follows.
        emphasis = ops.minimum(ops.rsqrt(self.annotated_share), self.MAX_EMPHASIS)
        self.add_loss(self.WEIGHT * emphasis * depth_error(logits, depth))
        return logits


def attach_losses(network: keras.Model, settings: Settings) -> keras.Model:
    """Wrap `network` in a model that `fit` can train on the batches of `make_dataset`."""
    inputs = {
        "image": keras.Input(network.input_shape[1:], name="image"),
        "classes": keras.Input((None, None), dtype="int32", name="classes"),
        "weights": keras.Input((None, None), name="weights"),
        "depth": keras.Input((None, None), name="depth"),
        "unchecked": keras.Input((None, None), name="unchecked"),
    }
    logits = network(inputs["image"])
    class_loss = LovaszSoftmax() if settings.loss == "lovasz" else WeightedCrossEntropy()
    class_logits, likelihood = logits[..., PROBABILITIES], None
    if not settings.complete:
        missed_cells = MissedCells(settings.k)
        likelihood = missed_cells(class_logits, inputs["classes"], inputs["unchecked"])
    outputs = [
        class_loss(class_logits, inputs["classes"], inputs["weights"], likelihood=likelihood)
    ]
    has_depth = "depth" in outputs_of(logits.shape)
    outputs.append(
        DepthLoss()(logits[..., DEPTH], inputs["depth"]) if has_depth else inputs["depth"]
    )
    return keras.Model(inputs, [*outputs, inputs["unchecked"]])


def set_coverage(trainer: keras.Model, annotated_share: float, outlined_chance: float) -> None:
    """Tell the losses that `attach_losses` made how incomplete the labels are."""
    for layer in trainer.layers:
        if isinstance(layer, DepthLoss):
            layer.annotated_share.assign(annotated_share)
        elif isinstance(layer, MissedCells):
            layer.chance.assign(outlined_chance)
