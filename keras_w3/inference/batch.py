"""Segmenting files one after another. A bad file is reported, and the others go on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from keras_w3.errors import InputError
from keras_w3.io.annotations import read_annotation
from keras_w3.io.pixels import read_image
from keras_w3.io.results import ResultFolder
from keras_w3.metrics.panoptic import Scores, score

if TYPE_CHECKING:
    from keras_w3.inference.model import Model


@dataclass(frozen=True)
class Outcome:
    source: Path
    cells: int = 0
    scores: Scores | None = None
    error: str | None = None


@dataclass(frozen=True)
class Job:
    """What is the same for every file. `extras` are the outputs wanted besides the labels."""

    model: "Model"
    results: ResultFolder
    method: str
    diameter: float | None
    flips: bool
    extras: Collection[str]


def segment_files(
    job: Job, sources: Sequence[Path], truths: Mapping[Path, Path]
) -> Iterator[Outcome]:
    job.results.folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        try:
            yield _segment_file(job, source, truths.get(source))
        except InputError as error:
            yield Outcome(source, error=str(error))
        except OSError as error:
            yield Outcome(source, error=f"{source}: its results cannot be written ({error}).")


def _segment_file(job: Job, source: Path, truth_path: Path | None) -> Outcome:
    picture = read_image(source)
    image = picture.pixels
    try:
        prediction = job.model.predict(image, job.method, job.diameter, job.flips)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    labels = prediction.labels
    job.results.write_labels(source, labels, picture.pixel_size)
    if "overlay" in job.extras:
        job.results.write_overlay(source, image, labels)
    if "probabilities" in job.extras:
        job.results.write_probabilities(source, prediction.probabilities)
    if truth_path is None:
        return Outcome(source, int(labels.max()))
    truth = read_annotation(truth_path, image, source).labels_with_warnings()
    return Outcome(source, int(labels.max()), score(labels, truth))
