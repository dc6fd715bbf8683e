"""One estimate of the cells' diameter for a whole stack, from the graph's estimate for a plane."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from keras_w3.io.images.stack import Stack
from keras_w3.runtime.session import Signatures
from keras_w3.settings import SIZING_SIDE

# The diameter is estimated on the planes at these fractions of a stack's length.
SAMPLED_AT = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Sizing:
    """The factor by which a stack is resized, and the diameter if that was estimated for it."""

    scale: float
    estimated_diameter: float | None = None


def sampled_planes(stack: Stack) -> list[int]:
    return sorted({int(share * stack.planes) for share in SAMPLED_AT})


def estimate_sizing(
    signatures: Signatures, planes: Iterable[tuple[np.ndarray, np.ndarray]]
) -> Sizing:
    """Return the median estimate over `planes`, each of which comes with its statistics."""
    estimates = []
    for pixels, statistics in planes:
        # The graph would crop the same part, but only after a huge plane was converted to floats.
        top, left = (max(size - SIZING_SIDE, 0) // 2 for size in pixels.shape[:2])
        middle = pixels[top : top + SIZING_SIDE, left : left + SIZING_SIDE]
        diameter, scale = signatures.run("size", image=middle, statistics=statistics)
        if diameter:
            estimates.append(Sizing(float(scale), float(diameter)))
    estimates.sort(key=lambda each: each.estimated_diameter or 0)
    return estimates[len(estimates) // 2] if estimates else Sizing(1.0)
