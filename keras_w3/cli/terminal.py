"""What reaches the terminal besides results: our messages do, other libraries' chatter does not."""

import logging
import os
import platform
import sys
import warnings
from importlib import import_module
from pathlib import Path


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), sys.stderr)


def show_library_messages() -> None:
    logger = logging.getLogger("keras_w3")
    logger.handlers = [_AboveProgressBar()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # A damaged or oversized file gets one line of ours.
    warnings.filterwarnings("ignore", module="PIL")
    for decoder in ("tifffile", "imagecodecs", "roifile"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)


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
