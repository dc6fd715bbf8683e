"""`export`: a model written anew, or several as one. TensorFlow is imported after the checks."""

import threading
from collections.abc import Sequence
from pathlib import Path

from keras_w3.arguments import Channels, PathLike, as_flag, as_path, as_paths
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import TrainingSet, TrainingSource
from keras_w3.models.folder import claiming_model, find_version
from keras_w3.progress import Progress, ProgressListener
from keras_w3.startup import import_tensorflow


def export(
    models: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    val: TrainingSource | None = None,
    complete: bool = False,
    channel: Channels | None = None,
    axes: str | None = None,
    on_progress: ProgressListener | None = None,
    cancel: threading.Event | None = None,
) -> Path:
    """Write a model anew, or combine several into an ensemble.

    Parameters
    ----------
    models : path or list of paths
        Folders that `fit` wrote, or versions in them.
    output : path
        The model folder that gets a new version.
    val : path or (images, labels), optional
        Annotated images to tune the thresholds on. Without it, they are carried over.
    complete, channel, axes
        As for `fit`. They describe `val`.
    on_progress : callable, optional
        Is called with the share done and the seconds left.
    cancel : threading.Event, optional
        Set it from any thread, and the call raises `Cancelled` and adds no version.

    Returns
    -------
    pathlib.Path
        The new version's folder.

    Examples
    --------
    >>> keras_w3.export(keras_w3.load().path, "copy").as_posix()
    'copy/1'
    """
    progress, read_options = Progress(on_progress, cancel), ReadOptions.given(channel, axes)
    versions = list(map(find_version, as_paths("models", models)))
    output, complete = as_path("output", output), as_flag("complete", complete)
    held_out = None if val is None else TrainingSet.given("val", val, read_options.axes)
    with claiming_model(output):
        import_tensorflow()
        from keras_w3.exporting.ensemble import export_versions

        return export_versions(versions, output, held_out, complete, read_options, progress)
