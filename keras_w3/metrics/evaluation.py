"""Scores of arrays, files or folders, per image and pooled."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotations import read_annotation
from keras_w3.io.masks import read_labels, require_same_size, whole_numbers
from keras_w3.io.pairing import pair_predictions
from keras_w3.metrics.drawing import write_mistakes
from keras_w3.metrics.panoptic import Scores, pool, score

LabelSource = str | os.PathLike[str] | np.ndarray | Sequence[np.ndarray]
_Pairs = Iterator[tuple[str, np.ndarray, np.ndarray]]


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
    for name, found, true in pairs:
        scores[name] = score(found, true)
        if draw is not None:
            Path(draw).mkdir(parents=True, exist_ok=True)
            write_mistakes(Path(draw, f"{name}_w3_mistakes.png"), found, true, partial)
    return summarise(scores, partial)


def summarise(scores: Mapping[str, Scores], partial: bool = False) -> dict[str, Any]:
    images = {name: each.as_dict(partial) for name, each in scores.items()}
    return {**pool(scores.values()).as_dict(partial), "images": images}


def _from_files(predicted: Path, truth: Path, partial: bool) -> _Pairs:
    for stem, (found_path, true_path) in pair_predictions(predicted, truth, partial).items():
        found = read_labels(found_path)
        yield stem, found, read_annotation(true_path, found, found_path).labels_with_warnings()


def _from_arrays(predicted: list[np.ndarray], truth: list[np.ndarray]) -> _Pairs:
    if len(predicted) != len(truth):
        raise InputError(
            f"There are {len(predicted)} predicted images and {len(truth)} true ones."
            " Give one of each per image."
        )
    for index, (found, true) in enumerate(zip(predicted, truth, strict=True)):
        require_same_size(found, f"predicted[{index}]", true, f"truth[{index}]")
        yield str(index), found, true


def _planes(source: Any, name: str) -> list[np.ndarray]:
    is_one_image = isinstance(source, np.ndarray) and source.ndim == 2
    planes = [np.asarray(plane) for plane in ([source] if is_one_image else source)]
    if not planes or any(plane.ndim != 2 or not plane.size for plane in planes):
        raise InputError(f"{name} must be a 2D label array or a list of them, or both be paths.")
    return [whole_numbers(plane, name) for plane in planes]
