"""Scores of arrays, files or folders, per image and pooled."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_w3.arguments import as_flag, as_path
from keras_w3.errors import InputError
from keras_w3.io.annotations.masks import (
    as_annotation,
    open_masks,
    read_ids,
    require_same_size,
    whole_numbers,
)
from keras_w3.io.annotations.reading import read_annotations
from keras_w3.io.atomic import require_folder_or_nothing
from keras_w3.io.layout.pairing import pair_predictions
from keras_w3.io.layout.suffixes import result_name
from keras_w3.labels.cells import renumber
from keras_w3.metrics.drawing import write_mistakes
from keras_w3.metrics.panoptic import Scores, pool, score

logger = logging.getLogger(__name__)

BINARY_VALUES = (1, 2**8 - 1, 2**16 - 1)

LabelSource = str | os.PathLike[str] | np.ndarray | Sequence[np.ndarray]
# Each plane has the ending that it adds to its image's name, its predicted and its true labels.
_Planes = Iterable[tuple[str, np.ndarray, np.ndarray]]
_Pairs = Iterator[tuple[str, _Planes]]


def evaluate(
    predicted: LabelSource,
    truth: LabelSource,
    draw: str | os.PathLike[str] | None = None,
    partial: bool = False,
) -> dict[str, Any]:
    """Score predicted labels against true ones.

    Parameters
    ----------
    predicted, truth : array, list of arrays or path
        Two label arrays [H, W], two lists of them, two files or two folders. Negative values in
        the truth mark what is not annotated.
    draw : path, optional
        A folder that gets a picture of each image's mistakes.
    partial : bool
        The truth leaves cells out, so give only the scores that stay valid then.

    Returns
    -------
    dict
        The pooled scores, such as "pq" and "ap50". Under "images" it has the same for each image,
        by its stem or its position.

    Examples
    --------
    >>> scores = keras_w3.evaluate(np.array([[1, 1, 0, 0]]), np.array([[5, 5, 0, 9]]))
    >>> scores["tp"], scores["fn"], scores["ap50"]
    (1, 1, 0.5)
    """
    draw, partial = None if draw is None else as_path("draw", draw), as_flag("partial", partial)
    if draw is not None:
        require_folder_or_nothing(draw, "pictures")
    if isinstance(predicted, str | os.PathLike) and isinstance(truth, str | os.PathLike):
        pairs = _from_files(as_path("predicted", predicted), as_path("truth", truth), partial)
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
            write_mistakes(Path(draw, result_name(name + ending, "mistakes")), found, true, partial)


def _from_files(predicted: Path, truth: Path, partial: bool) -> _Pairs:
    for stem, paths in pair_predictions(predicted, truth, partial).items():
        yield stem, _file_planes(*paths, partial)


def _file_planes(predicted: Path, truth: Path, partial: bool = False) -> _Planes:
    blank_planes = 0
    with open_masks(predicted) as masks:
        for plane, annotation in read_annotations(truth, masks):
            found = _predicted_cells(read_ids(masks, plane), annotation.labels, predicted)
            blank_planes += bool(found.any() and not annotation.labels.any())
            yield masks.plane_ending(plane), found, annotation.labels_with_warnings()
    if blank_planes and masks.planes > 1 and not partial:
        logger.warning(
            "%s: planes without a cell, where all that were found count as false: %d of %d."
            " If they were not annotated, fill them with -1, or evaluate with `partial=True`.",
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
        true = as_annotation(true, Path(f"truth[{index}]")).labels_with_warnings()
        yield str(index), [("", _predicted_cells(found, true, Path(f"predicted[{index}]")), true)]


def _planes(source: Any, name: str) -> list[np.ndarray]:
    is_list = isinstance(source, Iterable) and not hasattr(source, "ndim")
    planes = []
    for array in map(np.asarray, source if is_list else [source]):
        # Keras gives labels a last axis of length 1. A stack counts as a list of its planes.
        array = array[..., 0] if array.ndim > 2 and array.shape[-1] == 1 else array
        planes += list(array.reshape(-1, *array.shape[-2:])) if array.ndim > 2 else [array]
    if not planes or any(plane.ndim != 2 or not plane.size for plane in planes):
        raise InputError(f"`{name}` must be a 2D label array or a list of them, or both be paths.")
    return [whole_numbers(plane, f"`{name}`") for plane in planes]


def _predicted_cells(ids: np.ndarray, truth: np.ndarray, name: Path) -> np.ndarray:
    """Return the predicted labels, in which every id is one cell, however many pieces it has.

    Only a lone value such as 1 or 255 may be a binary mask instead. That is split into its parts
    if they match more of the true cells.
    """
    labels = renumber(ids)
    if labels.max() != 1 or ids.max() not in BINARY_VALUES:
        return labels
    parts = as_annotation(ids, name)
    is_binary = score(parts.labels, truth).tp > score(labels, truth).tp
    return parts.labels_with_warnings() if is_binary else labels
