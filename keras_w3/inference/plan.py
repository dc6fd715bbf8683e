"""What a folder run has to do, worked out from the files' headers before any work begins."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from keras_w3 import __version__
from keras_w3.errors import InputError
from keras_w3.io.channels import Reading
from keras_w3.io.formats.opening import open_series
from keras_w3.io.formats.series import Series
from keras_w3.io.listing import distinct_names, index_by_name, name_key
from keras_w3.io.model_folder import ModelRecord, model_digest
from keras_w3.io.stack import CONTINUES_ANOTHER, Stack, require_room_to_enlarge
from keras_w3.results.folder import ResultFolder
from keras_w3.settings import Segmenting

SAMPLED_BYTES = 2**16


@dataclass(frozen=True)
class Job:
    """What is the same for every image. `extras` are the outputs wanted besides the labels."""

    model: Path
    model_digest: str
    results: ResultFolder
    options: Segmenting
    channel: str | None
    axes: str | None
    extras: frozenset[str]
    version: str = __version__

    @classmethod
    def using(cls, model: Path, output: Path, *others: Any) -> "Job":
        return cls(model.absolute(), model_digest(model), ResultFolder(output), *others)


@dataclass(frozen=True)
class Task:
    """One series of one file. `stamp` changes with all that its results depend on.

    `turn` decides its shard. With an `error` it cannot be segmented, and the rest is unknown.
    """

    name: str
    path: Path
    turn: int
    series: int | None = None
    part: str = ""
    other_files: tuple[Path, ...] = ()
    error: str | None = None
    stamp: str = ""
    axes: str = "YX"
    shape: tuple[int, ...] = (0, 0)
    channels: tuple[int, ...] = ()
    pixel_size: float | None = None
    scale: float = 1.0
    kinds: frozenset[str] = frozenset()

    @property
    def is_stack(self) -> bool:
        return len(self.shape) > 2

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def as_own_file(self) -> Path:
        """The path that a file of this name would have, by which its truth is found."""
        return self.path.with_name(self.name + self.path.suffix)


def plan(job: Job, sources: Sequence[Path]) -> list[Task]:
    record, names = ModelRecord.read(job.model), sorted(distinct_names(sources).items())
    # An image keeps its name when a namesake comes or goes, and so keeps its results.
    earlier = job.results.earlier_names()
    files, of_file, turn = [], [], 0
    for path, name in names:
        files.append(Task(earlier.get(job.results.relative(path), name), path, turn))
        of_file.append(_tasks_of_file(job, record, files[-1]))
        # A file that only continues another takes no turn, or some shards would get only such.
        turn += bool(of_file[-1])
    continuations = {path for tasks in of_file for task in tasks for path in task.other_files}
    tasks = []
    for file, found in zip(files, of_file, strict=True):
        if not found and file.path.resolve() not in continuations:
            found = [replace(file, error=f"{file.path}: {CONTINUES_ANOTHER}")]
        tasks += found
    index_by_name((name_key(task.name), task.path) for task in tasks)
    return tasks


def unfinished(job: Job, task: Task) -> Task | None:
    """The task with the kinds of result to write, which include those that it already has."""
    intact = job.results.intact(task.name, task.stamp, task.is_stack)
    return None if task.kinds <= intact else replace(task, kinds=task.kinds | intact)


def _tasks_of_file(job: Job, record: ModelRecord, file: Task) -> list[Task]:
    try:
        with open_series(file.path) as found:
            numbered = [
                replace(file, name=f"{file.name}_s{n}", series=n, turn=file.turn + n - 1)
                for n in range(1, len(found) + 1)
            ]
            tasks = [file] if len(found) == 1 else numbered
            return [_settled(job, record, *pair) for pair in zip(tasks, found, strict=True)]
    except InputError as error:
        return [replace(file, error=str(error))]
    except OSError as error:
        return [replace(file, error=f"{file.path}: cannot be read ({error}).")]


def _settled(job: Job, record: ModelRecord, task: Task, series: Series) -> Task:
    other_files = tuple(path.resolve() for path in series.other_files)
    task = replace(task, part=series.part, other_files=other_files)
    try:
        stack = Stack(task.path, series, job.axes)
        channels = Reading(job.channel, job.axes, record.inputs).choose(stack).channels
        pixel_size = stack.calibration.pixel_size
        scale = record.scale_for(job.options.diameter, pixel_size)
        require_room_to_enlarge(stack.plane_shape, scale)
    except InputError as error:
        return replace(task, error=describe_failure(task, error))
    content = [list(_content_marks(path)) for path in (task.path / task.part, *other_files)]
    reading = [
        content,
        task.series,
        stack.stored_axes,
        stack.shape,
        channels,
        repr(stack.calibration),
    ]
    options = asdict(job.options) | {"diameter": None, "scale": scale}
    decisive = json.dumps([job.version, job.model_digest, options, reading])
    stamp = hashlib.sha256(decisive.encode()).hexdigest()
    return replace(
        task,
        stamp=stamp,
        axes=stack.axes,
        shape=stack.shape,
        channels=channels,
        pixel_size=pixel_size,
        scale=scale,
        kinds=job.extras | {"masks"},
    )


def describe_failure(task: Task, error: Exception) -> str:
    """One line that begins with the file's name."""
    cause = " ".join(str(error).removeprefix(f"{task.path}: ").split("\n"))
    if isinstance(error, OSError):
        cause = f"its results cannot be written ({cause})."
    elif not isinstance(error, InputError):
        cause = f"could not be segmented ({type(error).__name__}: {cause})."
    return f"{task.path}{f', series {task.series}' if task.series else ''}: {cause}"


def _content_marks(path: Path) -> Iterator[object]:
    """What changes with an input, short of reading all of it."""
    if path.is_dir():
        statuses = [Path(folder, n).stat() for folder, _, names in os.walk(path) for n in names]
        yield len(statuses), sum(each.st_size + each.st_mtime_ns for each in statuses)
        return
    status = path.stat()
    yield status.st_size, status.st_mtime_ns
    # Frames of one camera are of one size, and some disks keep times in whole seconds.
    with path.open("rb") as file:
        file.seek(max(status.st_size - SAMPLED_BYTES, 0) // 2)
        yield hashlib.sha256(file.read(SAMPLED_BYTES)).hexdigest()
