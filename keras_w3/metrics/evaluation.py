"""Scores of arrays, files or folders, per image and pooled."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotations import read_annotations
from keras_w3.io.masks import as_annotation, open_masks, read_mask, require_same_size, whole_numbers
from keras_w3.io.pairing import pair_predictions
from keras_w3.metrics.drawing import write_mistakes
from keras_w3.metrics.panoptic import Scores, pool, score

logger = logging.getLogger(__name__)

LabelSource = str | os.PathLike[str] | np.ndarray | Sequence[np.ndarray]
# What each plane adds to its image's name, its predicted labels, and its true ones.
_Planes = Iterable[tuple[str, np.ndarray, np.ndarray]]
_Pairs = Iterator[tuple[str, _Planes]]


def evaluate(
    predicted: LabelSource,
    truth: LabelSource,
    draw: str | os.PathLike[str] | None = None,
    partial: bool = False,
) -> dict[str, Any]:
    """Score two label arrays, two lists of them, two files or two folders.

    Returns the pooled scores, and under "images" the same for each image, by stem or position.
    `draw` is a folder that gets a picture of each image's mistakes. `partial` keeps to what
    stays valid when the truth's background may hide cells.
    """
    if isinstance(predicted, str | os.PathLike) and isinstance(truth, str | os.PathLike):
        pairs = _from_files(Path(predicted), Path(truth), partial)
    else:
        pairs = _from_arrays(_planes(predicted, "predicted"), _planes(truth, "truth"))
    scores = {}
    for name, planes in pairs:
        scores[name] = pool(_score_planes(name, planes, draw, partial))
    return summarise(scores, partial)


def score_files(predicted: Path, truth: Path) -> Scores:
    return pool(score(found, true) for _, found, true in _file_planes(predicted, truth))


def summarise(scores: Mapping[str, Scores], partial: bool = False) -> dict[str, Any]:
    images = {name: each.as_dict(partial) for name, each in scores.items()}
    return {**pool(scores.values()).as_dict(partial), "images": images}


def _score_planes(
    name: str, planes: _Planes, draw: str | os.PathLike[str] | None, partial: bool
) -> Iterator[Scores]:
    for ending, found, true in planes:
        yield score(found, true)
        if draw is not None:
            Path(draw).mkdir(parents=True, exist_ok=True)
            write_mistakes(Path(draw, f"{name}{ending}_w3_mistakes.png"), found, true, partial)


def _from_files(predicted: Path, truth: Path, partial: bool) -> _Pairs:
    for stem, paths in pair_predictions(predicted, truth, partial).items():
        yield stem, _file_planes(*paths, partial)


def _file_planes(predicted: Path, truth: Path, partial: bool = False) -> _Planes:
    blank_planes = 0
    with open_masks(predicted) as masks:
        for plane, annotation in read_annotations(truth, masks):
            found = read_mask(masks, plane).labels_with_warnings()
            blank_planes += bool(found.any() and not annotation.labels.any())
            yield masks.plane_ending(plane), found, annotation.labels_with_warnings()
    if blank_planes and masks.planes > 1 and not partial:
        logger.warning(
            "%s: planes without a cell, where all that were found count as false: %d of %d."
            " If they were not annotated, fill them with -1, or use evaluate --partial.",
            truth,
            blank_planes,
            masks.planes,
        )


def _from_arrays(predicted: list[np.ndarray], truth: list[np.ndarray]) -> _Pairs:
    if len(predicted) != len(truth):
        raise InputError(
            f"There are {len(predicted)} predicted images and {len(truth)} true ones."
            " Give one of each per image."
        )
    for index, (found, true) in enumerate(zip(predicted, truth, strict=True)):
        require_same_size(found.shape, f"predicted[{index}]", true.shape, f"truth[{index}]")
        yield str(index), [("", found, true)]


def _planes(source: Any, name: str) -> list[np.ndarray]:
    is_one_image = isinstance(source, np.ndarray) and source.ndim == 2
    planes = [np.asarray(plane) for plane in ([source] if is_one_image else source)]
    if not planes or any(plane.ndim != 2 or not plane.size for plane in planes):
        raise InputError(f"{name} must be a 2D label array or a list of them, or both be paths.")
    return [
        as_annotation(whole_numbers(plane, name), Path(f"{name}[{index}]")).labels_with_warnings()
        for index, plane in enumerate(planes)
    ]
