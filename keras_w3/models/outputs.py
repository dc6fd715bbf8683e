"""The network's outputs, in the order of its last axis. All code finds an output through these.

A network has the first three or more of `OUTPUTS`, and its model.json lists which.
"""

# One softmax joins these. A class's position is also its value in an array of classes.
CLASSES = ("background", "cell", "touching")
# The `maps` signature returns these, and labels are decoded from them. "depth" is the distance map,
# and goes through a sigmoid.
MAPS = (*CLASSES, "depth")
# These are the image's median cell diameter, as log2 of its ratio to UNIT_DIAMETER, and the logit
# that a pixel is in a cell, and that this diameter is one that the network measures well.
SIZE_OUTPUTS = ("log_diameter", "in_range")
OUTPUTS = (*MAPS, *SIZE_OUTPUTS)

BACKGROUND, CELL, TOUCHING, DEPTH = map(OUTPUTS.index, ("background", "cell", "touching", "depth"))
LOG_DIAMETER, IN_RANGE = map(OUTPUTS.index, SIZE_OUTPUTS)
PROBABILITIES = slice(len(CLASSES))

# These logits stand in for outputs that a network lacks. With this distance map, every pixel of a
# cell counts as its middle.
ABSENT_LOGITS = {"depth": 20.0}


def outputs_of(shape: tuple[int | None, ...]) -> tuple[str, ...]:
    """Return the names along the last axis of a network's output of that shape."""
    names = OUTPUTS[: shape[-1]]
    if len(names) != shape[-1]:
        raise ValueError(f"The network has {shape[-1]} outputs, and only {OUTPUTS} are described.")
    return names
