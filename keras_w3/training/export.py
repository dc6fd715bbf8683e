"""Turning a network into a new version of a model."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import keras

from keras_w3.graph.frozen import Network, freeze
from keras_w3.graph.signatures import write_saved_model
from keras_w3.io.model_folder import NETWORK_FILE, ModelRecord, find_version, new_version
from keras_w3.settings import DEFAULT_METHOD, THRESHOLD_CANDIDATES, Candidates
from keras_w3.supervision.cells import cell_areas
from keras_w3.training.checkpoint import Checkpoint
from keras_w3.training.data import TrainingData
from keras_w3.training.plots import plot_history, plot_validation
from keras_w3.training.tuning import sparing_small_cells, tune
from keras_w3.training.validator import Validator

logger = logging.getLogger(__name__)


def export_best(
    output: Path, network: keras.Model, checkpoint: Checkpoint, data: TrainingData, device: str
) -> Path:
    """Give the float32 `network` the run's best weights, and write it with tuned thresholds."""
    state = checkpoint.state
    logger.info("Tuning thresholds for the weights of step %d, and exporting.", state.best_step)
    network.set_weights(checkpoint.best_weights)
    untuned = ModelRecord(
        settings=state.settings,
        thresholds={},
        cell_diameter=data.cell_diameter,
        pixel_size=data.pixel_size,
        scale=data.scale,
        validation={},
        channels=len(data.channel_names),
        channel_names=data.channel_names,
        training={
            "from": Path(state.start).name,
            "device": device,
            "steps": state.step,
            "seconds": state.seconds,
            "best_step": state.best_step,
            "annotated_share": state.annotated_share,
            "history": state.history,
        },
    )
    frozen = freeze(network)
    validator = Validator(frozen, data.validation, data.scale)
    return write_version(output, frozen, tuned(untuned, validator), network, validator)


def tuned(
    record: ModelRecord,
    validator: Validator,
    candidates: Mapping[str, Candidates] = THRESHOLD_CANDIDATES,
) -> ModelRecord:
    """Return `record` with every rule's best thresholds, and the scores that they give."""
    areas = cell_areas(sample.labels for sample in validator.samples) * record.scale**2

    def best_for(rule: str) -> dict[str, float]:
        passes = 2 if rule == DEFAULT_METHOD else 1
        allowed = sparing_small_cells(candidates[rule], areas)
        return tune(lambda trial: validator.scores(rule, trial).pq, allowed, passes)

    thresholds = {rule: best_for(rule) for rule in candidates}
    scores = {rule: validator.scores(rule, best).as_dict() for rule, best in thresholds.items()}
    return replace(record, thresholds=thresholds, validation=scores)


def write_version(
    output: Path,
    frozen: Network,
    record: ModelRecord,
    trainable: keras.Model | None,
    validator: Validator | None,
) -> Path:
    """Add a version to the model `output`, and return its folder."""
    with new_version(output) as draft:
        write_saved_model(draft, frozen, record.thresholds, record.scale, record.channels)
        record.write(draft)
        if trainable is not None:
            trainable.save(draft / NETWORK_FILE)
        if "history" in record.training:
            plot_history(draft / "training.png", record.training["history"])
        if validator is not None:
            labels = validator.labels(DEFAULT_METHOD, record.thresholds[DEFAULT_METHOD])
            plot_validation(
                draft / "validation.png", validator.samples, labels, record.cell_diameter
            )
    return find_version(output)
