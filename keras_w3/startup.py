"""Importing TensorFlow, which the library puts off until it has checked its arguments."""

import logging
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path

_ERRORS_ONLY = "3"
# TensorFlow imports this module if it can, and with it all of Keras.
_KERAS_PROBE = "keras.src.optimizers"
_changing_the_process = threading.RLock()


def configure_tensorflow() -> None:
    """Make TensorFlow quiet, in a process that runs only keras-w3. Call it before the import.

    Setting TF_CPP_MIN_LOG_LEVEL=0 shows all that TensorFlow has to say.
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", _ERRORS_ONLY)


def import_tensorflow() -> None:
    """Import TensorFlow, without its start-up messages if its log level asks for none."""
    # Otherwise one process takes all of a GPU's memory, and no other worker can use it.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with _changing_the_process:
        if "tensorflow" in sys.modules:
            return
        if platform.machine() in ("x86_64", "AMD64"):
            # TensorFlow leaves oneDNN off on many processors where it is faster.
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        is_quiet = os.environ.get("TF_CPP_MIN_LOG_LEVEL") == _ERRORS_ONLY
        # Its first messages come from C++, before it has read the log level.
        with without_native_messages() if is_quiet else nullcontext(), _without_keras():
            tensorflow = import_module("tensorflow")
            if is_quiet:
                tensorflow.config.list_physical_devices()
                tensorflow.get_logger().setLevel(logging.ERROR)


@contextmanager
def without_native_messages() -> Iterator[None]:
    """Drop what is written to the standard error stream, as C++ code does past Python's logging."""
    with _changing_the_process, ExitStack() as undo:
        # A program that was started without a console has no such stream.
        with suppress(OSError):
            undo.callback(os.close, terminal := os.dup(2))
            undo.callback(os.dup2, terminal, 2)
            os.dup2(undo.enter_context(Path(os.devnull).open("w")).fileno(), 2)
        yield


def usable_cores() -> int:
    """Return the number of cores that this process may use, which a cluster often limits."""
    # Python 3.12, on which the shipped model's tools run, has only the second function.
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1


@contextmanager
def _without_keras() -> Iterator[None]:
    """Keep TensorFlow from importing Keras, which takes long and serves only fits."""
    is_hidden = sys.modules.setdefault(_KERAS_PROBE, None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_hidden:
            del sys.modules[_KERAS_PROBE]
