"""The network's outputs, in the order of its last axis. All code finds an output through these.

A network has the first three or more of `OUTPUTS`, and its model.json lists which.
"""

# One softmax joins these. A class's position is also its value in an array of classes.
CLASSES = ("background", "cell", "touching")
# What the `maps` signature returns, and labels are decoded from. Depth goes through a sigmoid.
MAPS = (*CLASSES, "depth")
OUTPUTS = MAPS

BACKGROUND, CELL, TOUCHING, DEPTH = map(OUTPUTS.index, ("background", "cell", "touching", "depth"))
PROBABILITIES = slice(len(CLASSES))

# The logit that stands in for an output that a network lacks. With this depth, every pixel of a
# cell counts as its middle.
ABSENT_LOGITS = {"depth": 20.0}


def outputs_of(shape: tuple[int | None, ...]) -> tuple[str, ...]:
    """Return the names along the last axis of a network's output of that shape."""
    names = OUTPUTS[: shape[-1]]
    if len(names) != shape[-1]:
        raise ValueError(f"The network has {shape[-1]} outputs, and only {OUTPUTS} are described.")
    return names
