"""Positive-unlabelled learning: the true classes that may lie behind each pixel's label."""

from typing import Any

import keras
from keras import KerasTensor, ops

from keras_w3.models.outputs import BACKGROUND, CELL, TOUCHING
from keras_w3.settings import Settings


def class_likelihood(
    logits: KerasTensor, classes: KerasTensor, unchecked: KerasTensor, chance: KerasTensor, k: int
) -> KerasTensor:
    """Return [N, H, W, 3]: how well each true class would explain the pixel's label, from 0 to 1.

    `unchecked` is 1 where cells may have been left out, and `chance` is the probability that a
    cell there is outlined. With a chance of 1, only the labelled class has a likelihood above 0.
    """
    background, cell, touching = (
        ops.cast(ops.equal(classes, value), "float32") for value in (BACKGROUND, CELL, TOUCHING)
    )
    outlined = cell + touching
    # Just outside an outline there is background or a neighbour's touching rim, and nothing else.
    beside_outline = unchecked * background * _dilate(outlined, k)
    unlabelled = unchecked * background - beside_outline
    planes = ops.unstack(ops.stop_gradient(logits), axis=-1)
    in_any_cell = ops.sigmoid(ops.logaddexp(planes[CELL], planes[TOUCHING]) - planes[BACKGROUND])
    missed = (1 - chance) * in_any_cell / (1 - chance * in_any_cell + 1e-6)
    contact_outside = beside_outline * _dilate(missed * unlabelled, k)
    contact_inside = cell * _dilate(contact_outside, k)
    hidden = unlabelled * (1 - chance)
    return ops.stack(
        [background, cell + hidden, touching + hidden + contact_outside + contact_inside], axis=-1
    )


def _dilate(planes: KerasTensor, reach: int) -> KerasTensor:
    """Return the maximum of [N, H, W] within `reach`, by shifts as pooling one channel is slow."""
    for axis in (1, 2):
        padding = [(reach, reach) if each == axis else (0, 0) for each in range(3)]
        padded = ops.pad(planes, padding)
        for shift in range(2 * reach + 1):
            window = slice(shift, shift - 2 * reach or None)
            planes = ops.maximum(planes, padded[:, window] if axis == 1 else padded[:, :, window])
    return planes


class MissedCells(keras.layers.Layer):
    """Computes `class_likelihood` for its `chance`, which training keeps re-estimating."""

    def __init__(self, k: int = Settings.k, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.k = k
        self.chance = self.add_weight(shape=(), initializer="ones", trainable=False, name="chance")

    def call(
        self, logits: KerasTensor, classes: KerasTensor, unchecked: KerasTensor
    ) -> KerasTensor:
        # The default weights count outlined cells only, and so already favour cells by this root.
        return class_likelihood(logits, classes, unchecked, ops.sqrt(self.chance), self.k)
