"""`export`: a model written anew, or several as one, which is the paper's COMB."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_w3.errors import UsageError
from keras_w3.graph.frozen import combine, freeze
from keras_w3.io.channels import Reading
from keras_w3.io.model_folder import ModelRecord, check_can_hold_models, find_version
from keras_w3.settings import THRESHOLD_CANDIDATES, Candidates, check_axes
from keras_w3.training.data import validation_pixels
from keras_w3.training.export import tuned, write_version
from keras_w3.training.samples import load_samples
from keras_w3.training.split import limit_pixels
from keras_w3.training.start import load_network
from keras_w3.training.validator import Validator

logger = logging.getLogger(__name__)

MAX_SCALE_RATIO = 1.1


def export(
    models: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    *,
    val: str | os.PathLike[str] | None = None,
    complete: bool = False,
    channel: str | None = None,
    axes: str | None = None,
) -> Path:
    """Add a version to the model `output` that combines `models`, and return its folder.

    Thresholds are tuned on the annotated folder `val`, or else carried over from the models.
    `complete` says that every cell in `val` is outlined. `channel` and `axes` are as for `fit`.
    """
    models = [models] if isinstance(models, str | os.PathLike) else models
    output, versions = Path(output), [find_version(Path(model)) for model in models]
    check_can_hold_models(output)
    check_axes(axes)
    records = [ModelRecord.read(version) for version in versions]
    networks = [load_network(version) for version in versions]
    if len(networks) == 1:
        frozen, candidates, trainable = freeze(networks[0]), THRESHOLD_CANDIDATES, networks[0]
        record = replace(records[0], written_by=ModelRecord.written_by)
    else:
        frozen = combine([freeze(network) for network in networks])
        candidates, trainable = ensemble_candidates(), None
        record = _ensemble_record(versions, records)
    if val is None:
        logger.info("Thresholds are carried over. Give --val to tune them again.")
        return write_version(output, frozen, record, trainable, None)
    samples = load_samples(Path(val), complete, Reading(channel, axes, record.inputs))
    samples = limit_pixels(np.random.default_rng(0), samples, validation_pixels(record.scale))
    validator = Validator(frozen, samples, record.scale)
    return write_version(output, frozen, tuned(record, validator, candidates), trainable, validator)


def ensemble_candidates() -> dict[str, Candidates]:
    return {
        rule: {
            name: (_after_softmax(name, start), tuple(_after_softmax(name, v) for v in values))
            for name, (start, values) in candidates.items()
        }
        for rule, candidates in THRESHOLD_CANDIDATES.items()
    }


def _after_softmax(name: str, threshold: float) -> float:
    """Where a threshold lands once the second softmax squeezes probabilities into 0.21 to 0.58."""

    def squeezed(probability: float) -> float:
        # At an outline two classes share all the probability.
        return math.exp(probability) / (math.exp(probability) + math.exp(1 - probability) + 1)

    match name:
        case "min_area":
            return threshold
        case "foreground" | "confidence":
            return 1 - squeezed(1 - threshold)
        case "seed":
            return threshold * math.sqrt(squeezed(1) * (1 - squeezed(0)))
    return squeezed(threshold)


def _ensemble_record(versions: Sequence[Path], records: Sequence[ModelRecord]) -> ModelRecord:
    first = records[0]
    for version, record in zip(versions, records, strict=True):
        if not 1 / MAX_SCALE_RATIO <= record.scale / first.scale <= MAX_SCALE_RATIO:
            raise UsageError(
                f"{version} rescales images by {record.scale:.2f}, and {versions[0]} by"
                f" {first.scale:.2f}. Combine models that were trained on cells of one size."
            )
        pairs = zip(record.inputs, first.inputs, strict=False)
        if record.channels != first.channels or any(a and b and a != b for a, b in pairs):
            raise UsageError(f"{version} and {versions[0]} take different channels. Leave one out.")
    thresholds = {
        rule: {
            name: _after_softmax(name, float(np.mean([r.thresholds[rule][name] for r in records])))
            for name in names
        }
        for rule, names in first.thresholds.items()
    }
    training = {"members": [record.settings for record in records]}
    return replace(
        first,
        settings={},
        thresholds=thresholds,
        validation={},
        training=training,
        written_by=ModelRecord.written_by,
    )
