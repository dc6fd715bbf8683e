"""Scoring one image: in 3D if the truth's ids run through Z, and otherwise plane by plane."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from keras_w3.io.annotations.masks import Annotation, as_annotation
from keras_w3.labels.cells import renumber
from keras_w3.metrics.drawing import write_mistakes
from keras_w3.metrics.panoptic import Scores, score, score_overlaps
from keras_w3.metrics.volumes import Numbering, VolumeOverlaps

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlanePair:
    """One plane's predicted ids and its truth, with the path for a picture of its mistakes.

    `true_ids` are the truth's values as stored. Only a label image with a Z axis needs them.
    """

    predicted_ids: np.ndarray
    truth: Annotation
    true_ids: np.ndarray | None = None
    picture: Path | None = None


def compare(planes: Iterable[PlanePair], name: Path, depth: int, partial: bool) -> list[Scores]:
    """Return the scores of each volume of `depth` planes, or else those of each plane.

    Which applies is known only at the end, so one pass gathers both. `name` is the prediction's.
    """
    by_plane, volumes, remarks = [], _Volumes(depth), []
    annotated = ignored = blank = 0
    for plane in planes:
        truth = plane.truth
        found = _predicted_cells(plane.predicted_ids, truth.labels, name)
        by_plane.append(score(found.labels, truth.labels))
        remarks += [(each.path, remark) for each in (found, truth) for remark in each.remarks]
        annotated += bool(truth.labels.max() > 0)
        ignored += bool(truth.labels.max() < 0)
        blank += bool(found.labels.any() and not truth.labels.any())
        if plane.true_ids is not None:
            volumes.add(plane.predicted_ids, plane.true_ids, found, truth)
        if plane.picture:
            plane.picture.parent.mkdir(parents=True, exist_ok=True)
            write_mistakes(plane.picture, found.labels, truth.labels, partial)

    is_3d = volumes.true.runs_through_z and ignored <= annotated
    if is_3d and volumes.predicted.is_per_plane:
        is_3d = False
        logger.warning(
            "%s: is scored plane by plane, since its ids do not run through Z as the truth's do."
            ' For scores in 3D, segment with `link="z"`.',
            name,
        )
    for path, remark in [] if is_3d else remarks:
        logger.warning("%s: %s.", path, remark)
    # Truth in 3D has blank planes above and below its cells, but seldom mostly such.
    if blank > (annotated if is_3d else 0) and len(by_plane) > 1 and not partial:
        logger.warning(
            "%s: in %d of %d planes the truth has no cell, so the cells found there count as"
            " false. If those planes were not annotated, fill them with -1, or evaluate with"
            " `partial=True`.",
            truth.path,
            blank,
            len(by_plane),
        )
    return volumes.scores if is_3d else by_plane


class _Volumes:
    """The scores in 3D of an image's time points, and how the two sides are numbered."""

    def __init__(self, depth: int) -> None:
        self.scores: list[Scores] = []
        self.predicted, self.true = Numbering(), Numbering()
        self._depth, self._z, self._overlaps = depth, 0, VolumeOverlaps()

    def add(
        self, predicted_ids: np.ndarray, true_ids: np.ndarray, found: Annotation, truth: Annotation
    ) -> None:
        self.predicted.add(predicted_ids, self._z == 0, found.labels.max() > 1)
        self.true.add(true_ids, self._z == 0, truth.labels.max() > 1)
        self._overlaps.add(predicted_ids, true_ids)
        self._z = (self._z + 1) % self._depth
        if self._z == 0:
            self.scores.append(replace(score_overlaps(self._overlaps.total()), planes=0, volumes=1))
            self._overlaps = VolumeOverlaps()


def _predicted_cells(ids: np.ndarray, truth: np.ndarray, name: Path) -> Annotation:
    """Return the predicted labels, in which every id is one cell, however many pieces it has.

    Only a lone value may be a binary mask instead, as it is in the truth. That is split into its
    parts if they match more of the true cells.
    """
    labels = renumber(ids)
    if labels.max() == 1:
        parts = as_annotation(ids, name)
        if score(parts.labels, truth).tp > score(labels, truth).tp:
            return parts
    return Annotation(name, labels, [], labels < 0)
