"""What `tools.benchmarks.compare` hands to a peer, and what the peer hands back."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

UPPER_PERCENTILE = {"stardist": 99.8, "cellpose": 99.0}
WEIGHTS_FILE = "weights.npz"


def normalise(tool: str, image: np.ndarray) -> np.ndarray:
    """By the percentiles that the peer recommends."""
    low, high = np.percentile(image, [1, UPPER_PERCENTILE[tool]])
    return ((image - low) / (high - low or 1)).astype(np.float32)


@dataclass
class Job:
    """Images are normalised [H, W]. All but the test ones are already resized by `scale`."""

    minutes: float
    seed: int
    scale: float
    training_images: list[np.ndarray]
    training_labels: list[np.ndarray]
    validation_images: list[np.ndarray]
    validation_labels: list[np.ndarray]
    test_images: list[np.ndarray]

    def write(self, folder: Path) -> None:
        numbers = {name: value for name, value in vars(self).items() if np.isscalar(value)}
        (folder / "job.json").write_text(json.dumps(numbers))
        for name in vars(self).keys() - numbers.keys():
            np.savez(folder / f"{name}.npz", *getattr(self, name))

    @classmethod
    def read(cls, folder: Path) -> "Job":
        lists: dict[str, Any] = {
            path.stem: list(np.load(path).values()) for path in folder.glob("*_*.npz")
        }
        return cls(**json.loads((folder / "job.json").read_text()), **lists)


def write_answer(folder: Path, labels: list[np.ndarray], details: dict[str, Any]) -> None:
    np.savez(folder / "answer.npz", *labels)
    (folder / "answer.json").write_text(json.dumps(details))


def read_answer(folder: Path) -> tuple[list[np.ndarray], dict[str, Any]]:
    labels = list(np.load(folder / "answer.npz").values())
    return labels, json.loads((folder / "answer.json").read_text())


class Budget:
    """A warm-up and a cosine decay that end with the time. The clock starts on first use."""

    def __init__(self, minutes: float) -> None:
        self.seconds, self.started, self.steps = 60 * minutes, 0.0, 0

    @property
    def progress(self) -> float:
        self.started = self.started or time.monotonic()
        return min((time.monotonic() - self.started) / self.seconds, 1)

    def next_rate(self, peak: float) -> float:
        self.steps += 1
        progress = self.progress
        return peak * min(0.1 + progress / 0.03, 1) * (1 + math.cos(math.pi * progress)) / 2


def time_call(segment: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> tuple[float, int]:
    """Return the seconds that it takes, and the number of cells found."""
    started = time.perf_counter()
    labels = segment(image)
    return time.perf_counter() - started, int(labels.max())
