"""Progress bars and log messages in the terminal. Other libraries' messages are silenced."""

import logging
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from keras_w3.progress import ProgressListener

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 60
_ARGUMENT = re.compile(r'`(\w+)(?:=(?:True|"([^`]*)"))?`')


def with_flags(message: str, group: click.Group) -> str:
    """Rewrite the Python arguments that a library message names as the commands' options."""
    flags = {
        option.name: max(option.opts, key=len)
        for command in group.commands.values()
        for option in command.params
        if isinstance(option, click.Option)
    }

    def rewritten(found: re.Match[str]) -> str:
        name, value = found.groups()
        return " ".join(filter(None, (flags[name], value))) if name in flags else found[0]

    return _ARGUMENT.sub(rewritten, message)


class _AboveProgressBar(logging.Handler):
    """Prints each message once, though a file may be opened many times."""

    def __init__(self, group: click.Group) -> None:
        super().__init__()
        self._group = group
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if (line := self.format(record)) not in self._said:
            self._said.add(line)
            tqdm.write(with_flags(line, self._group), sys.stderr)


def show_library_messages(group: click.Group) -> None:
    library = logging.getLogger("keras_w3")
    library.handlers = [_AboveProgressBar(group)]
    library.setLevel(logging.INFO)
    library.propagate = False
    # Decoders are silenced, since keras-w3 reports a damaged or oversized file in one line.
    warnings.filterwarnings("ignore", module="PIL|zarr|nd2")
    for decoder in ("tifffile", "imagecodecs", "roifile", "liffile"):
        logging.getLogger(decoder).setLevel(logging.CRITICAL)


@contextmanager
def progress_bar() -> Iterator[ProgressListener]:
    """Yield a listener that draws a bar in a terminal, or else logs a line each minute."""
    from tqdm import tqdm

    layout, last_line = "{percentage:3.0f}% |{bar}| {desc}", time.monotonic()
    with tqdm(total=1, bar_format=layout, disable=None, leave=False, miniters=0) as bar:

        def show(share_done: float, seconds_left: float) -> None:
            nonlocal last_line
            left = f"{tqdm.format_interval(seconds_left)} left"
            if not bar.disable:
                bar.set_description_str(left, refresh=False)
                bar.update(share_done - bar.n)
            elif time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                logger.info("%d%% done, %s", 100 * share_done, left)

        yield show
