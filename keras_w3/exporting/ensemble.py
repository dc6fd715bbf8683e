"""Exporting stored networks again: one as it is, or several as the paper's ensemble, COMB."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_w3.errors import UsageError
from keras_w3.exporting.validator import Validator
from keras_w3.exporting.version import tuned, write_version
from keras_w3.graph.frozen import combine, freeze
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import TrainingSet
from keras_w3.models.outputs import MAPS, outputs_of
from keras_w3.models.record import ModelRecord
from keras_w3.network.storage import load_network
from keras_w3.progress import Progress
from keras_w3.samples.sample import at_pixel_size, load_samples
from keras_w3.samples.split import limit_pixels, validation_pixels
from keras_w3.settings import THRESHOLD_CANDIDATES, Candidates

logger = logging.getLogger(__name__)

MAX_SCALE_RATIO = 1.1


def export_versions(
    versions: Sequence[Path],
    output: Path,
    val: TrainingSet | None,
    complete: bool,
    read_options: ReadOptions,
    progress: Progress,
) -> Path:
    """Add a version to the model `output` that combines `versions`, and return its folder."""
    records = [ModelRecord.read(version) for version in versions]
    networks = [load_network(version) for version in progress.stage(0, 0.1).over(versions)]
    if len(networks) == 1:
        frozen, candidates, trainable = freeze(networks[0]), THRESHOLD_CANDIDATES, networks[0]
        record = replace(records[0], outputs=list(outputs_of(trainable.output_shape)))
    else:
        frozen = combine([freeze(network) for network in networks])
        candidates, trainable = ensemble_candidates(), None
        record = _ensemble_record(versions, records)
    validator = None
    if val is None:
        logger.info("The thresholds are taken from `models`. Give `val` to tune them again.")
    else:
        read_options = replace(read_options, inputs=record.inputs)
        samples = load_samples(val, complete, read_options, progress.stage(0.1, 0.2), record.colour)
        samples = at_pixel_size(samples, record.pixel_size)
        samples = limit_pixels(np.random.default_rng(0), samples, validation_pixels(record.scale))
        validator = Validator(frozen, samples, record.scale, progress)
        record = tuned(record, validator, candidates, progress.stage(0.2, 0.7))
    keeps_copy = trainable is not None and validator is None
    copy = records[0].read_eight_bit_copy(versions[0]) if keeps_copy else None
    writing = progress.stage(0.7, 1)
    version = write_version(output, frozen, record, trainable, validator, writing, copy)
    progress.report(1)
    return version


def ensemble_candidates() -> dict[str, Candidates]:
    return {
        rule: {
            name: (_after_softmax(name, start), tuple(_after_softmax(name, v) for v in values))
            for name, (start, values) in candidates.items()
        }
        for rule, candidates in THRESHOLD_CANDIDATES.items()
    }


def _after_softmax(name: str, threshold: float) -> float:
    """Return the equivalent of `threshold` for an ensemble.

    Its second softmax squeezes probabilities into the range 0.21 to 0.58.
    """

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
        outputs=list(MAPS),
        colour=all(record.colour for record in records),
    )
