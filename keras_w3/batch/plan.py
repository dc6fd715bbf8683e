"""What a folder run has to do, worked out from the files' headers before any work begins."""

import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from keras_w3.batch.job import Job
from keras_w3.batch.results_folder import Origin
from keras_w3.errors import InputError
from keras_w3.inference.inputs import ModelInput, choose_with_nuclei, with_z_step
from keras_w3.io.images.field import Field, ImageSource
from keras_w3.io.images.formats.opening import open_series
from keras_w3.io.images.series import Series
from keras_w3.io.images.stack import CONTINUES_ANOTHER, Stack
from keras_w3.io.layout.names import distinct_names, index_by_name, name_key
from keras_w3.models.record import ModelRecord
from keras_w3.progress import Progress
from keras_w3.settings import EXTRA_OUTPUTS

SAMPLED_BYTES = 2**16


@dataclass(frozen=True)
class Task:
    """One series of one file, or one `field`.

    `fingerprint` changes with all that its results depend on, and `index` decides its shard. With
    an `error` it cannot be segmented, and the attributes after `error` are not filled in.
    """

    name: str
    path: Path
    index: int
    # The name that the file would get in an empty results folder, by which its truth is found.
    own_name: str
    field: Field | None = None
    series: int | None = None
    part: str = ""
    other_files: tuple[Path, ...] = ()
    error: str | None = None
    fingerprint: str = ""
    input_digest: str = ""
    axes: str = "YX"
    shape: tuple[int, ...] = (0, 0)
    chosen: ModelInput = ModelInput((), 1.0)  # noqa: RUF009
    has_other_channels: bool = False
    pixel_size: float | None = None
    extras: frozenset[str] = frozenset()

    @property
    def source(self) -> ImageSource:
        return self.field or self.path

    @property
    def parts(self) -> dict[str, str]:
        return self.field.parts if self.field else {}

    def absolute(self) -> Task:
        return replace(self, path=self.path.absolute(), field=self.field and self.field.absolute())

    @property
    def is_stack(self) -> bool:
        return len(self.shape) > 2

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def origin(self) -> Origin:
        numbers = [channel + 1 for channel in self.chosen.channels]
        return Origin(self.path, self.fingerprint, numbers, self.has_other_channels)

    @property
    def as_own_file(self) -> Path:
        """The path that a file of this name would have, by which its truth is found."""
        series = f"_s{self.series}" if self.series else ""
        return self.path.with_name(self.own_name + series + self.path.suffix)


def plan_fields(job: Job, fields: Sequence[Field], progress: Progress) -> list[Task]:
    record, tasks = ModelRecord.read(job.model), []
    for index, field in enumerate(fields):
        progress.check()
        tasks += _tasks_of_file(job, record, Task(field.name, field.path, index, field.name, field))
    return tasks


def plan(job: Job, sources: Sequence[Path], progress: Progress) -> list[Task]:
    record, names = ModelRecord.read(job.model), sorted(distinct_names(sources).items())
    # An image keeps its earlier name, and so its results, when another file of the same name is
    # added or removed.
    earlier = job.results.earlier_names()
    # Links to one file share a source, which cannot tell them apart.
    uses = Counter(map(job.results.relative, sources))
    earlier = {source: name for source, name in earlier.items() if uses[source] == 1}
    files, of_file, index = [], [], 0
    for path, name in names:
        progress.check()
        files.append(Task(earlier.get(job.results.relative(path), name), path, index, name))
        of_file.append(_tasks_of_file(job, record, files[-1]))
        # A file that only continues another gets no index, or some shards might get no work.
        index += bool(of_file[-1])
    continuations = {path for tasks in of_file for task in tasks for path in task.other_files}
    tasks = []
    for file, found in zip(files, of_file, strict=True):
        if not found and file.path.resolve() not in continuations:
            found = [replace(file, error=f"{file.path}: {CONTINUES_ANOTHER}")]
        tasks += found
    index_by_name((name_key(task.name), task.path) for task in tasks)
    return tasks


def unfinished(job: Job, task: Task) -> Task | None:
    """Return None if the task is finished, or else the task with every kind of result to write."""
    intact = job.results.intact(task.name, task.fingerprint, task.is_stack)
    if job.kinds(task.extras, task.axes) <= intact:
        return None
    # An outdated file is made again, even if this run does not ask for its kind.
    present = job.results.kinds_present(task.name)
    return replace(task, extras=task.extras | present.intersection(EXTRA_OUTPUTS))


def _tasks_of_file(job: Job, record: ModelRecord, file: Task) -> list[Task]:
    try:
        with open_series(file.source) as found:
            numbered = [
                replace(file, name=f"{file.name}_s{n}", series=n, index=file.index + n - 1)
                for n in range(1, len(found) + 1)
            ]
            tasks = [file] if len(found) == 1 else numbered
            return [_planned(job, record, *pair) for pair in zip(tasks, found, strict=True)]
    except InputError as error:
        return [replace(file, error=str(error))]
    except OSError as error:
        return [replace(file, error=f"{file.path}: cannot be read ({error}).")]


def _planned(job: Job, record: ModelRecord, task: Task, series: Series) -> Task:
    other_files = tuple(path.resolve() for path in series.other_files)
    task = replace(task, part=series.part, other_files=other_files)
    try:
        stack = with_z_step(Stack(task.path, series, job.read_options.axes), job.options.z_step)
        chosen = choose_with_nuclei(record, stack, job.read_options, job.options)
    except InputError as error:
        return replace(task, error=describe_failure(task, error))
    content = [list(_file_fingerprint(path)) for path in (task.path / task.part, *other_files)]
    image_identity: list[object] = [
        content,
        task.series,
        stack.stored_axes,
        stack.shape,
        chosen.channels,
        repr(stack.calibration),
    ]
    if task.field:
        image_identity += [task.parts, task.field.channel_names]
    given = job.options
    options: dict[str, object] = {"method": given.method, "diameter": None}
    options |= {"flips": given.flips, "tile": given.tile, "scale": chosen.scale}
    # The other options count by their effect on this image, and only where they have one.
    effects = asdict(given) | {
        "nuclei": chosen.nuclei is not None and chosen.nuclei + 1,
        "expand": given.has_nuclei and [given.expand],
        "link": given.linked_axes(stack.axes),
        "z_step": None,
        "precision": record.prefers_eight_bits and given.precision,
    }
    options |= {name: value for name, value in effects.items() if value and name not in options}
    decisive = json.dumps([job.version, job.model_digest, options, image_identity])
    fingerprint = hashlib.sha256(decisive.encode()).hexdigest()
    return replace(
        task,
        fingerprint=fingerprint,
        input_digest=hashlib.sha256(json.dumps([content, task.series]).encode()).hexdigest(),
        axes=stack.axes,
        shape=stack.shape,
        chosen=chosen,
        has_other_channels=len(stack.channel_names) > len(chosen.channels),
        pixel_size=stack.calibration.pixel_size,
        extras=job.extras,
    )


def describe_failure(task: Task, error: Exception) -> str:
    """Return one line that begins with the file's name."""
    cause = " ".join(str(error).removeprefix(f"{task.path}: ").split("\n"))
    if isinstance(error, OSError):
        cause = f"its results cannot be written ({cause})."
    elif not isinstance(error, InputError):
        cause = f"could not be segmented ({type(error).__name__}: {cause})."
    return f"{task.path}{f', series {task.series}' if task.series else ''}: {cause}"


def _file_fingerprint(path: Path) -> Iterator[object]:
    """Yield figures that change when an input does, without reading all of it."""
    if path.is_dir():
        statuses = [Path(folder, n).stat() for folder, _, names in os.walk(path) for n in names]
        yield len(statuses), sum(each.st_size + each.st_mtime_ns for each in statuses)
        return
    status = path.stat()
    yield status.st_size, status.st_mtime_ns
    # Size and time are not enough: a camera's frames all have one size, and some disks keep times
    # in whole seconds.
    with path.open("rb") as file:
        file.seek(max(status.st_size - SAMPLED_BYTES, 0) // 2)
        yield hashlib.sha256(file.read(SAMPLED_BYTES)).hexdigest()
