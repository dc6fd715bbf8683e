"""Importing TensorFlow, which the library puts off until it has checked its arguments."""

import logging
import os
import platform
import sys
from importlib import import_module
from pathlib import Path

_ERRORS_ONLY = "3"


def configure_tensorflow() -> None:
    """Make TensorFlow fast and quiet, in a process that runs only keras-w3. Call it before import.

    Setting TF_CPP_MIN_LOG_LEVEL=0 shows all that TensorFlow has to say.
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", _ERRORS_ONLY)
    if platform.machine() in ("x86_64", "AMD64"):
        # TensorFlow leaves oneDNN off on many processors where it is faster.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def import_tensorflow() -> None:
    """Import TensorFlow, without its start-up messages if its log level asks for none."""
    # Otherwise one process takes all of a GPU's memory, and no other worker can use it.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if "tensorflow" in sys.modules or os.environ.get("TF_CPP_MIN_LOG_LEVEL") != _ERRORS_ONLY:
        import_module("tensorflow")
        return
    # Its first messages come from C++, before it has read the log level.
    terminal = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        tensorflow = import_module("tensorflow")
        tensorflow.config.list_physical_devices()
        tensorflow.get_logger().setLevel(logging.ERROR)
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
