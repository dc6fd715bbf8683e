"""Turning a network into a new version of a model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras

from keras_w3.exporting.eight_bits import eight_bit_copy, eight_bit_cost
from keras_w3.exporting.plots import plot_history, plot_validation
from keras_w3.exporting.signatures import write_saved_model
from keras_w3.exporting.tuning import tune
from keras_w3.exporting.validator import Validator
from keras_w3.graph.convolutions import Network
from keras_w3.graph.frozen import freeze_size_outputs
from keras_w3.metrics.uncertainty import pq_error
from keras_w3.models.folder import (
    EIGHT_BIT_FILES,
    NETWORK_FILE,
    EightBitCopy,
    find_version,
    new_version,
)
from keras_w3.models.record import ModelRecord
from keras_w3.progress import UNWATCHED, Progress
from keras_w3.settings import DEFAULT_METHOD, THRESHOLD_CANDIDATES, Candidates, Validation


def tuned(
    record: ModelRecord,
    validator: Validator,
    candidates: Mapping[str, Candidates] = THRESHOLD_CANDIDATES,
    progress: Progress = UNWATCHED,
) -> ModelRecord:
    """Return `record` with every rule's best thresholds, and the scores that they give."""
    smaller = validator.limited_to(Validation.max_pixels_for_other_rules / record.scale**2)

    def best_for(rule: str) -> dict[str, float]:
        # The other rules are seldom used, and would take most of the time.
        passes, judge = (2, validator) if rule == DEFAULT_METHOD else (1, smaller)
        quality_of, error_of = partial(judge.pq, rule), partial(judge.gain_error, rule)
        return tune(quality_of, candidates[rule], passes, error_of)

    thresholds = {rule: best_for(rule) for rule in progress.over(candidates)}
    scores = {
        rule: validator.scores(rule, best).as_dict()
        | {"pq_error": pq_error(validator.counts(rule, best), validator.chance)}
        for rule, best in thresholds.items()
    }
    return replace(record, thresholds=thresholds, validation=scores)


def write_version(
    output: Path,
    frozen: Network,
    record: ModelRecord,
    trainable: keras.Model | None,
    validator: Validator | None,
    progress: Progress = UNWATCHED,
    copy: EightBitCopy | None = None,
) -> Path:
    """Add a version to the model `output`, and return its folder.

    With a `trainable` network and a `validator`, a new 8-bit copy is made and scored. Without
    them, the version gets the given `copy`, if any.
    """
    if trainable is not None and validator is not None:
        scaled = [sample.rescaled(record.scale) for sample in validator.samples]
        copy = eight_bit_copy(trainable, scaled)
        cost = eight_bit_cost(copy, trainable, validator, record.thresholds[DEFAULT_METHOD])
        record = replace(record, eight_bit_cost=cost)
    elif not copy:
        record = replace(record, eight_bit_cost=None)
    with new_version(output) as draft:
        size_network = None if trainable is None else freeze_size_outputs(trainable)
        write_saved_model(draft, frozen, record, size_network)
        progress.report(0.7)
        if trainable is not None:
            trainable.save(draft / NETWORK_FILE)
        for part, model in (copy or {}).items():
            (draft / EIGHT_BIT_FILES[part]).write_bytes(model)
        record.write(draft)
        if "history" in record.training:
            plot_history(draft / "training.png", record.training["history"])
        if validator is not None:
            labels = validator.labels(DEFAULT_METHOD, record.thresholds[DEFAULT_METHOD])
            plot_validation(
                draft / "validation.png", validator.samples, labels, record.cell_diameter
            )
        progress.check()
    return find_version(output)
