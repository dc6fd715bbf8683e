"""From scenes to batches. Normalising a scene and making its targets is slow, and is done once."""

import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import numpy as np

from keras_w3.settings import (
    BETA_PER_DIAMETER,
    INTENSITY_LIMIT,
    SIGMA_PER_DIAMETER,
    Augmentation,
)
from keras_w3.supervision.artefacts import cell_brightness
from keras_w3.supervision.augmentation import vary_crop
from keras_w3.supervision.classes import UNANNOTATED, three_classes
from keras_w3.supervision.depth import distance_map
from keras_w3.supervision.intensity import modulate_touching
from keras_w3.supervision.weights import triplex_weights
from tools.shipped.scenes import draw_scene

STATISTICS_FILE = "statistics.npz"
# The network learns to outline cells of these diameters, and only to tell the size of the others.
OUTLINED_DIAMETERS = (6, 85)
# One class balance for all sources, so that one set of thresholds suits them all.
CLASS_SHARES = np.array([0.7, 0.27, 0.03])
MEAN_WEIGHT = 2.0
TARGETS = ("classes", "weights", "depth")

Batch = dict[str, np.ndarray]
# From an image [H, W, C] to each channel's offset and the contrast that they share.
Measure = Callable[[np.ndarray], np.ndarray]


def scene_path(work: Path, seed: int, number: int) -> Path:
    return work / f"scenes_{seed}" / f"{number}.npz"


def write_scene(work: Path, seed: int, number: int, statistics: np.ndarray | Measure) -> np.ndarray:
    """Store a normalised scene with its targets, and return its three offsets and its contrast."""
    scene = draw_scene(work, seed, number)
    statistics = statistics(scene.image) if callable(statistics) else statistics
    image = (scene.image - statistics[: scene.image.shape[-1]]) / (statistics[-1] or np.inf)
    image = np.clip(image, -INTENSITY_LIMIT, INTENSITY_LIMIT)
    classes = three_classes(scene.labels)
    weights = depth = np.zeros(classes.shape)
    if OUTLINED_DIAMETERS[0] <= scene.diameter <= OUTLINED_DIAMETERS[1] or classes.max() < 1:
        beta, sigma = (share * scene.diameter for share in (BETA_PER_DIAMETER, SIGMA_PER_DIAMETER))
        weights = triplex_weights(classes, 1e6 * CLASS_SHARES, beta, sigma) / MEAN_WEIGHT
        depth = distance_map(scene.labels)
        rng = np.random.default_rng([seed, number, 1])
        # Done to every scene, this would leave its own traces for the network to learn.
        image = modulate_touching(image, classes, rng.uniform(-1, 1) * (rng.random() < 0.3))
    brightness = cell_brightness(image, classes)
    path = scene_path(work, seed, number)
    path.parent.mkdir(exist_ok=True)
    planes = np.dstack([image, classes, weights, depth]).astype(np.float16)
    np.savez(path, planes=planes, diameter=scene.diameter, brightness=brightness)
    return statistics


def write_missing_scenes(work: Path) -> list[Path]:
    """Draw the scenes again from their stored statistics, which takes no TensorFlow."""
    with np.load(work / STATISTICS_FILE) as stored:
        seed, table = int(stored["seed"]), stored["statistics"]
    paths = [scene_path(work, seed, number) for number in range(len(table))]
    missing = [(number, table[number]) for number, path in enumerate(paths) if not path.exists()]
    with multiprocessing.Pool() as pool:
        pool.starmap(partial(write_scene, work, seed), missing)
    return paths


class Batches(keras.utils.PyDataset):
    """Endless batches of crops, each from another scene. Images are RGB, or grey three times."""

    def __init__(self, scenes: list[Path], size: int, side: int, seed: int, workers: int) -> None:
        super().__init__(workers, use_multiprocessing=workers > 1, max_queue_size=4 * workers)
        self.scenes, self.size, self.side, self.seed = scenes, size, side, seed

    @property
    def num_batches(self) -> None:
        return None

    def __getitem__(self, index: int) -> tuple[Batch]:
        rng = np.random.default_rng([self.seed, index])
        crops = [self._crop(rng) for _ in range(self.size)]
        return ({name: np.stack([crop[name] for crop in crops]) for name in crops[0]},)

    def _crop(self, rng: np.random.Generator) -> Batch:
        with np.load(self.scenes[rng.integers(len(self.scenes))]) as stored:
            planes, diameter, brightness = (stored[k] for k in ("planes", "diameter", "brightness"))
        room = np.maximum(np.subtract(planes.shape[:2], self.side), 0)
        # A crop without a cell teaches little, so it is drawn again.
        for _ in range(3):
            top, left = np.clip(rng.integers(-16, room + 17), 0, room)
            crop = planes[top : top + self.side, left : left + self.side]
            if crop[::4, ::4, -len(TARGETS)].max() > 0:
                break
        image, targets = np.split(crop.astype(np.float32), [-len(TARGETS)], axis=-1)
        limits = Augmentation(gamma_factor=1.4).for_brightness(float(brightness))
        image, targets = vary_crop(rng, image, [targets], limits)
        # A small image is padded with background, as the graph pads it.
        padding = [(0, self.side - length) for length in image.shape[:2]]
        image = np.pad(image, [*padding, (0, 0)]).astype(np.float32)
        classes = np.pad(targets[..., 0], padding, constant_values=UNANNOTATED)
        return {
            "image": np.broadcast_to(image, (self.side, self.side, 3)),
            "classes": classes.astype(np.int32),
            "weights": np.pad(targets[..., 1], padding),
            "depth": np.pad(targets[..., 2], padding),
            "diameter": diameter.astype(np.float32),
        }
