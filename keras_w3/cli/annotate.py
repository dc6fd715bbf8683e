import os
import sys
from pathlib import Path

import click

from keras_w3.cli.options import channel_and_axes_options, pattern_option
from keras_w3.errors import UsageError, needs_extra


@click.command()
@click.argument("data", type=click.Path(path_type=Path), required=False)
@click.option(
    "-m",
    "--model",
    type=click.Path(path_type=Path),
    help="The model to start with. By default, this is the newest one in DATA/w3_model, or else"
    " the shipped model.",
)
@channel_and_axes_options
@pattern_option
def annotate(
    data: Path | None,
    model: Path | None,
    channel: tuple[str, ...] | None,
    axes: str | None,
    pattern: str | None,
) -> None:
    """Correct a model's cells and retrain it, in napari.

    DATA is a folder of images, or one image in such a folder. Your corrections are saved beside
    the images as you go, and the models that you train are saved in DATA/w3_model.
    """
    from keras_w3.correction.proposing import Choices
    from keras_w3.io.images.channels import ReadOptions
    from keras_w3.io.layout.listing import existing
    from keras_w3.io.layout.patterns import as_pattern
    from keras_w3.models.folder import find_version

    options, _ = ReadOptions.given(channel, axes), as_pattern(pattern)
    data, model = data and existing(data), model and find_version(model)
    # Without a screen, Qt would end the process with a message about its plugins.
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        raise UsageError("annotate opens a window, and there is no screen. Run it on a desktop.")
    try:
        from keras_w3.napari.launch import run_window
    except ImportError as error:
        if ".so" in str(error):
            raise UsageError(
                f"{error}. Install that library with your system's package manager."
            ) from error
        raise UsageError(f"annotate {needs_extra('napari')}") from error
    run_window(data, Choices(model, options.channel, axes=options.axes, pattern=pattern))
