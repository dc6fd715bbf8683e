"""What reaches the terminal besides results: our messages do, other libraries' chatter does not."""

import logging
import sys
import warnings


class _AboveProgressBar(logging.Handler):
    """Says nothing twice, though a file may be opened many times."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if (line := self.format(record)) not in self._said:
            self._said.add(line)
            tqdm.write(line, sys.stderr)


def show_library_messages() -> None:
    logger = logging.getLogger("keras_w3")
    logger.handlers = [_AboveProgressBar()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # A damaged or oversized file gets one line of ours.
    warnings.filterwarnings("ignore", module="PIL|zarr|nd2")
    for decoder in ("tifffile", "imagecodecs", "roifile", "liffile"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
