"""Scores of arrays, files or folders, per image and pooled."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.masks import read_labels, require_same_size, whole_numbers
from keras_w3.io.pairing import pair_predictions
from keras_w3.metrics.panoptic import Scores, pool, score

LabelSource = str | os.PathLike[str] | np.ndarray | Sequence[np.ndarray]


def evaluate(predicted: LabelSource, truth: LabelSource) -> dict[str, Any]:
    """Score two label arrays, two lists of them, two files or two folders.

    Returns the pooled scores, and under "images" the same for each image, by stem or position.
    """
    if isinstance(predicted, str | os.PathLike) and isinstance(truth, str | os.PathLike):
        pairs = pair_predictions(Path(predicted), Path(truth))
        return summarise({stem: _score_files(*paths) for stem, paths in pairs.items()})
    predicted_planes, true_planes = _planes(predicted, "predicted"), _planes(truth, "truth")
    if len(predicted_planes) != len(true_planes):
        raise InputError(
            f"There are {len(predicted_planes)} predicted images and {len(true_planes)} true ones."
            " Give one of each per image."
        )
    scores = {}
    for index, (found, true) in enumerate(zip(predicted_planes, true_planes, strict=True)):
        require_same_size(found, f"predicted[{index}]", true, f"truth[{index}]")
        scores[str(index)] = score(found, true)
    return summarise(scores)


def summarise(scores: Mapping[str, Scores]) -> dict[str, Any]:
    images = {name: each.as_dict() for name, each in scores.items()}
    return {**pool(scores.values()).as_dict(), "images": images}


def _score_files(predicted_path: Path, truth_path: Path) -> Scores:
    predicted, truth = read_labels(predicted_path), read_labels(truth_path)
    require_same_size(predicted, predicted_path, truth, truth_path)
    return score(predicted, truth)


def _planes(source: Any, name: str) -> list[np.ndarray]:
    is_one_image = isinstance(source, np.ndarray) and source.ndim == 2
    planes = [np.asarray(plane) for plane in ([source] if is_one_image else source)]
    if not planes or any(plane.ndim != 2 or not plane.size for plane in planes):
        raise InputError(f"{name} must be a 2D label array or a list of them, or both be paths.")
    return [whole_numbers(plane, name) for plane in planes]
