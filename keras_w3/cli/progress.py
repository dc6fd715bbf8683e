"""A folder run's progress: a bar in a terminal, and a line now and then in a log."""

import logging
import time

from tqdm import tqdm

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 60


class Progress:
    def __init__(self, images: int, pixels: int) -> None:
        self._images, self._pixels = images, pixels
        self._images_done = self._pixels_done = 0
        self._last_line = time.monotonic()
        layout = "{percentage:3.0f}% |{bar}| {desc}, {remaining} left"
        self._bar = tqdm(
            desc=self._count, total=pixels, bar_format=layout, disable=None, leave=False
        )

    @property
    def _count(self) -> str:
        return f"{self._images_done} of {self._images} images"

    def add_pixels(self, pixels: int) -> None:
        self._pixels_done += pixels
        self._bar.update(pixels)
        if self._bar.disable and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            logger.info("%d%%, %s", 100 * self._pixels_done // self._pixels, self._count)

    def add_image(self) -> None:
        self._images_done += 1
        self._bar.set_description_str(self._count, refresh=False)

    def close(self) -> None:
        self._bar.close()
