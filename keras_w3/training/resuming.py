"""Whether a fit carries on from a checkpoint, and with which settings."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from keras_w3.errors import UsageError
from keras_w3.io.records import from_stored
from keras_w3.models.checkpoint import Checkpoint
from keras_w3.models.folder import CHECKPOINT_FILE, has_versions
from keras_w3.settings import Settings

logger = logging.getLogger(__name__)

# The other settings decide the split, the targets or the layout of the optimiser's state.
CHANGEABLE_ON_RESUME = ("minutes", "steps", "learning_rate")


def checkpoint_to_resume(
    output: Path, start: str | None, resume: bool, given: dict[str, Any]
) -> Checkpoint | None:
    """Return the checkpoint in `output` with the `given` settings, or None to start anew."""
    path = output / CHECKPOINT_FILE
    if path.exists() and not resume:
        raise UsageError(
            f"{path}: an unfinished fit is here. Add `resume=True`, or delete this file to start"
            " anew."
        )
    if path.exists():
        return _resumed(path, start, given)
    if resume and has_versions(output):
        raise UsageError(
            f"{output}: its fit is finished. To train it further, give this model as `start`,"
            " and leave out `resume`."
        )
    if resume:
        logger.info("%s has no checkpoint yet, so this fit starts at the beginning.", output)
    return None


def _resumed(path: Path, start: str | None, given: dict[str, Any]) -> Checkpoint:
    checkpoint = Checkpoint.read(path)
    state = checkpoint.state
    if start is not None and Path(start) != Path(state.start):
        raise UsageError(f"{path}: this fit began from {state.start}. Leave out `start`.")
    stored = asdict(from_stored(Settings, state.settings))
    for name, value in given.items():
        if name not in CHANGEABLE_ON_RESUME and value != stored[name]:
            raise UsageError(
                f"{path}: this fit began with `{name}` {stored[name]}. Keep that value."
            )
    if "minutes" in given or "steps" in given:
        stored |= {"minutes": None, "steps": None}
    state.settings = stored | given
    logger.info("Resuming at step %d.", state.step)
    return checkpoint
