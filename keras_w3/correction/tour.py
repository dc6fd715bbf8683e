"""Leading the user from place to place, through all the images of a folder."""

import logging
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_w3.correction.corrections import Corrections
from keras_w3.correction.folder import FolderImage
from keras_w3.correction.proposing import Choices, Proposer
from keras_w3.errors import InputError
from keras_w3.labels.plane_cells import PlaneCells
from keras_w3.progress import UNWATCHED, Progress
from keras_w3.suggestion.places import Place, best_places

logger = logging.getLogger(__name__)

# One step compares at most this many planes, and takes no more once they hold this many pixels.
MAX_PLANES, MAX_PIXELS = 6, 2_000_000


@dataclass(frozen=True)
class Stop:
    image: FolderImage
    plane: int
    place: Place


class Tour:
    """Each step compares a few planes, and the images take turns, so that no step takes long."""

    def __init__(self, images: Sequence[FolderImage], proposer: Proposer, seed: int = 0) -> None:
        self._rng, self._proposer = np.random.default_rng(seed), proposer
        self._turns = deque(images[at] for at in self._rng.permutation(len(images)))
        self._seen: dict[tuple[str, int], list[tuple[slice, ...]]] = defaultdict(list)
        self._last_cells: dict[tuple[str, int, Choices], PlaneCells] = {}

    def next_stop(self, choices: Choices, progress: Progress = UNWATCHED) -> Stop | None:
        """Return the best place that was not shown before, or None if no image has any."""
        stops, errors = list[Stop](), list[InputError]()
        earlier, self._last_cells = self._last_cells, {}
        for _ in range(len(self._turns)):
            progress.check()
            image = self._turns[0]
            self._turns.rotate(-1)
            try:
                stops += self._best_in(image, choices, earlier, progress)
            except InputError as error:
                errors.append(error)
            pixels = sum(cells.labels.size for cells in self._last_cells.values())
            if stops and (len(self._last_cells) >= MAX_PLANES or pixels >= MAX_PIXELS):
                break
        if errors and not stops:
            raise errors[0]
        if errors:
            logger.warning("An image was skipped. %s", errors[0])
        best = max(stops, key=lambda stop: stop.place.score, default=None)
        if best:
            self._seen[best.image.name, best.plane].append(best.place.window)
        return best

    def _best_in(
        self,
        image: FolderImage,
        choices: Choices,
        earlier: dict[tuple[str, int, Choices], PlaneCells],
        progress: Progress,
    ) -> list[Stop]:
        with image.open(choices.axes) as stack:
            corrections = Corrections(image, stack)
            # Many planes of a stack may be empty, so that a few are tried.
            for plane in self._rng.permutation(stack.planes)[:MAX_PLANES].tolist():
                key = (image.name, plane, choices)
                cells = earlier.get(key) or self._proposer.cells(
                    stack, plane, choices, progress, keep=False
                )
                done = corrections.state(plane).annotated.copy()
                for window in self._seen[image.name, plane]:
                    done[window] = True
                if places := best_places(cells.labels, cells.confidence, done, 1):
                    self._last_cells[key] = cells
                    return [Stop(image, plane, places[0])]
        return []
