"""One estimate of the cells' diameter for a whole stack, from the graph's estimate for a plane."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from keras_w3.inference.inputs import ModelInput
from keras_w3.inference.planes import Signatures
from keras_w3.io.images.stack import Stack
from keras_w3.settings import SIZING_SIDE

# The diameter is estimated on the planes at these fractions of a stack's length.
SAMPLED_AT = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Sizing:
    """The factor by which a stack is resized, and the diameter if that was estimated for it."""

    scale: float
    estimated_diameter: float | None = None


def size_stack(
    signatures: Signatures, stack: Stack, chosen: ModelInput, first_plane: np.ndarray | None = None
) -> Sizing:
    """Estimate the scale, unless it is known. A `first_plane` that is at hand is not read again."""
    if chosen.scale is not None:
        return Sizing(chosen.scale)
    estimates = []
    for plane in sorted({int(share * stack.planes) for share in SAMPLED_AT}):
        is_at_hand = plane == 0 and first_plane is not None
        pixels = first_plane if is_at_hand else stack.read(plane, chosen.channels)
        assert pixels is not None
        # The graph would crop the same part, but only after a huge plane was converted to floats.
        top, left = (max(size - SIZING_SIDE, 0) // 2 for size in stack.plane_shape)
        middle = np.asarray(pixels[top : top + SIZING_SIDE, left : left + SIZING_SIDE], np.float32)
        diameter, scale = signatures["size"](image=tf.constant(middle[None]))["size"].numpy()[0]
        if diameter:
            estimates.append(Sizing(float(scale), float(diameter)))
    estimates.sort(key=lambda each: each.estimated_diameter or 0)
    return estimates[len(estimates) // 2] if estimates else Sizing(1.0)
