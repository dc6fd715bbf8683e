"""Turning the best weights of a run into a new version of a model."""

import logging
from pathlib import Path

from keras_w3.graph.signatures import write_saved_model
from keras_w3.io.model_folder import NETWORK_FILE, ModelRecord, find_version, new_version
from keras_w3.network.conversion import fold_batch_norm
from keras_w3.settings import DEFAULT_METHOD, THRESHOLD_CANDIDATES
from keras_w3.training.checkpoint import Checkpoint
from keras_w3.training.data import TrainingData
from keras_w3.training.plots import plot_history, plot_validation
from keras_w3.training.tuning import tune
from keras_w3.training.validator import Validator

logger = logging.getLogger(__name__)


def export_best(
    output: Path, checkpoint: Checkpoint, data: TrainingData, validator: Validator, device: str
) -> Path:
    """Tune every rule's thresholds, write the version, and return its folder."""
    state = checkpoint.state
    logger.info("Tuning thresholds for the weights of step %d, and exporting.", state.best_step)
    validator.predict(checkpoint.best_weights)
    thresholds = {rule: _tune_rule(validator, rule) for rule in THRESHOLD_CANDIDATES}
    record = ModelRecord(
        settings=state.settings,
        thresholds=thresholds,
        cell_diameter=data.cell_diameter,
        pixel_size=data.pixel_size,
        scale=data.scale,
        validation={rule: validator.scores(rule, t).as_dict() for rule, t in thresholds.items()},
        training={
            "from": Path(state.start).name,
            "device": device,
            "steps": state.step,
            "seconds": state.seconds,
            "best_step": state.best_step,
            "history": state.history,
        },
    )
    with new_version(output) as draft:
        write_saved_model(draft, fold_batch_norm(validator.network), thresholds, data.scale)
        validator.network.save(draft / NETWORK_FILE)
        record.write(draft)
        plot_history(draft / "training.png", state.history)
        labels = validator.labels(DEFAULT_METHOD, thresholds[DEFAULT_METHOD])
        plot_validation(draft / "validation.png", data.validation, labels, data.cell_diameter)
    return find_version(output)


def _tune_rule(validator: Validator, rule: str) -> dict[str, float]:
    passes = 2 if rule == DEFAULT_METHOD else 1
    return tune(lambda trial: validator.scores(rule, trial).pq, THRESHOLD_CANDIDATES[rule], passes)
