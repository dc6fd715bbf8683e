"""Importing TensorFlow in the same way for the commands and for a cluster's workers."""

import logging
import os
import platform
from importlib import import_module
from pathlib import Path


def start_tensorflow(onednn: bool = True) -> None:
    """Import TensorFlow quietly. Setting TF_CPP_MIN_LOG_LEVEL=0 shows all that it has to say."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if platform.machine() in ("x86_64", "AMD64"):
        # TensorFlow leaves it off on many processors where it is faster.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(onednn)))
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0":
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
