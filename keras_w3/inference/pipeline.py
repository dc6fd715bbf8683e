"""Segmenting files on this machine, with a thread each for reading, the network and writing."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_w3.errors import InputError
from keras_w3.inference.plan import Job, Task, describe_failure
from keras_w3.inference.tiles import Window
from keras_w3.io.stack import open_stack
from keras_w3.results.folder import Receipt
from keras_w3.results.writer import ResultWriter

if TYPE_CHECKING:
    from keras_w3.inference.model import Model

MAX_PLANES_UNDER_WAY = 4
# Larger planes wait for each other, so that a folder of them needs no more memory than one.
MAX_PIXELS_UNDER_WAY = 100_000_000

# A task, and why it failed if it did.
Outcome = tuple[Task, str | None]
# Gets the number of pixels that were just done.
ProgressListener = Callable[[int], object]


def segment_here(
    model: "Model", job: Job, tasks: Sequence[Task], on_progress: ProgressListener = int
) -> Iterator[Outcome]:
    """A task that fails leaves no file behind, and the others go on."""
    under_way: deque[tuple[int, Future[Any]]] = deque()
    stopped = threading.Event()

    def make_room(pixels: float) -> Iterator[Outcome]:
        while under_way and (
            len(under_way) >= MAX_PLANES_UNDER_WAY
            or pixels + sum(size for size, _ in under_way) > MAX_PIXELS_UNDER_WAY
        ):
            if outcome := under_way.popleft()[1].result():
                yield outcome

    with ExitStack() as threads:
        reader, network, writer = (threads.enter_context(ThreadPoolExecutor(1)) for _ in range(3))
        threads.callback(stopped.set)

        def submit(work: _Work, plane: int) -> Future[Any]:
            read = reader.submit(work.step, work.read, plane)
            found = network.submit(work.step, work.segment, plane, read)
            return writer.submit(work.step, work.write, plane, read, found)

        for task in tasks:
            work, size = _Work(model, job, task, on_progress, stopped), math.prod(task.shape[-2:])
            try:
                for plane in range(task.pixels // size):
                    yield from make_room(size)
                    if work.error:
                        break
                    under_way.append((size, submit(work, plane)))
            finally:
                finished = writer.submit(work.finish)
            # The last plane's memory is in use until then.
            if under_way and not work.error:
                under_way.pop()
            under_way.append((size, finished))
        yield from make_room(math.inf)


class _Work:
    """One task's steps. After a failure, those that are still queued do nothing."""

    def __init__(
        self,
        model: "Model",
        job: Job,
        task: Task,
        on_progress: ProgressListener,
        stopped: threading.Event,
    ) -> None:
        self._model, self._job, self._task = model, job, task
        self._on_progress, self._stopped = on_progress, stopped
        self._resources = ExitStack()
        self._planes_written = 0
        self.error: str | None = None

    def step(self, action: Callable[..., Any], plane: int, *earlier: Future[Any]) -> Any:
        inputs = [future.result() for future in earlier]
        if self.error is None and not self._stopped.is_set():
            try:
                return action(plane, *inputs)
            except Exception as error:  # Whatever one file sets off must not cost the others.
                self.error = describe_failure(self._task, error)
        return None

    def read(self, plane: int) -> np.ndarray:
        if plane == 0:
            self._open()
        return self._stack.read(plane, self._task.channels)

    def segment(self, plane: int, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def take_part(window: Window, probabilities: np.ndarray) -> None:
            if self._stopped.is_set():
                raise InterruptedError
            if self._writer.probabilities:
                self._writer.probabilities.put(plane, window, probabilities)
            self._on_progress(math.prod(probabilities.shape[:2]))

        return self._model.find_cells(
            pixels, self._job.options, self._task.pixel_size, self._writer.needs_measures, take_part
        )

    def write(self, plane: int, pixels: np.ndarray, found: tuple[np.ndarray, np.ndarray]) -> None:
        self._writer.add(plane, pixels, *found)
        self._planes_written += 1

    def finish(self) -> Outcome:
        task = self._task
        if self._planes_written == math.prod(task.shape[:-2]):
            self.step(self._commit, 0)
        # A full disk fails again as the drafts are closed.
        with suppress(OSError):
            self._resources.close()
        vars(self).pop("_writer", None)
        if self.error and not self._stopped.is_set():
            self._job.results.note_failure(task.name, task.stamp, self.error)
        return task, self.error

    def _open(self) -> None:
        task, results, keep = self._task, self._job.results, self._resources.enter_context
        drafts = keep(results.drafts(task.name))
        self._stack = keep(open_stack(task.path, task.series, self._job.axes, task.part))
        if self._stack.shape != task.shape:
            raise InputError("changed during the run. Repeat the command.")
        paths = results.paths(task.name, task.kinds, task.is_stack)
        self._drafts = {kind: drafts / path.name for kind, path in paths.items()}
        self._writer = ResultWriter(self._drafts, task.name, self._stack, task.channels)
        self._resources.callback(self._writer.close)

    def _commit(self, _: int) -> None:
        task, results, writer = self._task, self._job.results, self._writer
        writer.finish()
        source = results.relative(task.path)
        receipt = Receipt(source, task.stamp, writer.cells, writer.thumbnail, task.series)
        results.commit(task.name, self._drafts.values(), receipt)
