"""Segmenting files on the workers of a dask scheduler, which share this machine's disks."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import keras_w3
from keras_w3.batch.image_work import Outcome
from keras_w3.batch.job import Job
from keras_w3.batch.pipeline import segment_here
from keras_w3.batch.plan import Task, describe_failure, unfinished
from keras_w3.batch.results_folder import ResultFolder
from keras_w3.errors import InputError, UsageError, needs_extra
from keras_w3.inference.loading import load
from keras_w3.models.folder import model_digest
from keras_w3.progress import Progress
from keras_w3.startup import configure_tensorflow

if TYPE_CHECKING:
    from keras_w3.inference.model import Model

logger = logging.getLogger(__name__)

POLLING_SECONDS = 0.05

_loading = threading.Lock()


def segment_on_cluster(
    address: str, job: Job, tasks: Sequence[Task], progress: Progress
) -> Iterator[Outcome]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise UsageError(f"`scheduler` {needs_extra('dask')}") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"{address}: no dask scheduler answers there ({error}).") from error
    with client:
        if not client.nthreads():
            logger.info("Waiting for workers to join %s.", address)
        job.results.state_dir.mkdir(parents=True, exist_ok=True)
        # Paths must be absolute, because each worker has its own working directory.
        job = replace(job, results=ResultFolder(job.results.folder.absolute()))
        moved = [task.absolute() for task in tasks]
        futures = client.map(_segment_on_worker, moved, job=job, pure=False)
        task_of = dict(zip(futures, tasks, strict=True))
        completed = as_completed(futures, loop=client.loop)
        pixels_done, total = 0, sum(task.pixels for task in tasks)
        while not completed.is_empty():
            if not completed.has_ready():
                progress.check()
                time.sleep(POLLING_SECONDS)
                continue
            future = next(completed)
            task = task_of[future]
            try:
                failure = future.result()
            except KilledWorker:
                failure = (
                    f"{task.path}: every worker that tried this image died. Give the workers more"
                    " memory."
                )
            except Exception as error:  # Raised on a worker, or by the loss of the scheduler.
                failure = describe_failure(task, error)
            # Unless it is released, dask repeats the task if the worker with its result dies.
            future.release()
            yield task, failure
            pixels_done += task.pixels
            progress.report(pixels_done / total)


def _segment_on_worker(task: Task, job: Job) -> str | None:
    if job.version != keras_w3.__version__:
        raise InputError(f"a worker has keras-w3 {keras_w3.__version__}. Install {job.version}.")
    for path in (job.model, job.results.state_dir, task.path):
        if not path.exists():
            raise InputError(f"a worker cannot see {path}. Put it on a disk that they share.")
    if unfinished(job, task) is None:
        return None
    with _loading:
        model = _load(job.model, job.model_digest)
    ((_, failure),) = segment_here(model, job, [task])
    return failure


@lru_cache(maxsize=1)
def _load(version: Path, digest: str) -> Model:
    if model_digest(version) != digest:
        raise InputError(f"{version} changed during the run. Repeat the command.")
    configure_tensorflow()
    logging.getLogger("distributed.worker").info("Loading the keras-w3 model %s", version)
    return load(version)
