"""Remarks on likely mistakes in readable annotations, which `fit` and `inspect` both report."""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from keras_w3.io.annotations.masks import name_with_plane
from keras_w3.io.annotations.slips import better_orientation, odd_cells
from keras_w3.io.training_set import AnnotatedPlane

logger = logging.getLogger(__name__)

LOGGED_OF_EACH_KIND = 3


class AnnotationCheck:
    """Collects remarks on the planes of a training set, without keeping their pixels."""

    def __init__(self, left_out: dict[Path, str]) -> None:
        """Start with a remark for each unread annotation in `left_out`, which gives the reason."""
        self._by_kind: dict[str, list[str]] = defaultdict(list)
        self._first_with: dict[bytes, Path] = {}
        self._cells = self._proposals = 0
        for path, reason in left_out.items():
            self._note(str(path), reason)

    def over(self, planes: Iterable[AnnotatedPlane]) -> Iterator[AnnotatedPlane]:
        """Yield the planes, and check each on the way."""
        for annotated in planes:
            name = name_with_plane(annotated.annotation.path, annotated.plane_ending)
            for remark in self._check(annotated):
                self._note(name, remark)
            yield annotated

    @property
    def remarks(self) -> list[str]:
        """Every remark, with those of a kind together."""
        return [*self._on_proposals(), *(line for kind in self._by_kind.values() for line in kind)]

    def log(self) -> None:
        """Warn of the first few remarks of each kind, and log the others for debugging."""
        for line in self._on_proposals():
            logger.warning("%s.", line)
        for lines in self._by_kind.values():
            shown = len(lines) if len(lines) <= LOGGED_OF_EACH_KIND + 1 else LOGGED_OF_EACH_KIND
            for number, line in enumerate(lines):
                logger.log(logging.WARNING if number < shown else logging.DEBUG, "%s.", line)
            if more := len(lines) - shown:
                logger.warning(
                    "The same applies to %d more. For a folder, `inspect` lists them all.", more
                )

    def _check(self, annotated: AnnotatedPlane) -> Iterator[str]:
        annotation = annotated.annotation
        labels, count = annotation.labels, max(int(annotation.labels.max()), 0)
        self._cells += count
        self._proposals += annotation.proposals
        yield from annotation.remarks
        if not count:
            yield "holds no cell"
            return
        digest = hashlib.sha256(labels.tobytes()).digest()
        if (twin := self._first_with.setdefault(digest, annotation.path)) != annotation.path:
            yield f"has exactly the cells of {twin}"
        if turn := better_orientation(labels, annotated.plane.pixels):
            yield f"fits its image better {turn}"
        yield from odd_cells(labels)

    def _note(self, name: str, remark: str) -> None:
        # The particulars of a remark follow a full stop, a colon or "of".
        kind = re.split(r"[.:]| of ", remark, maxsplit=1)[0]
        self._by_kind[kind].append(f"{name}: {remark}")

    def _on_proposals(self) -> Iterator[str]:
        if self._proposals:
            yield (
                f"{self._proposals} of {self._cells} cells are still unedited proposals from"
                " `suggest`, whose mistakes the model would learn. Release 0.1.0 named them"
                " Missed. Correct or delete those that you have not looked at"
            )
