"""Train StarDist for a fixed time, tune its thresholds, and label the test images."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

import keras
import numpy as np
from stardist import fill_label_holes
from stardist.models import Config2D, StarDist2D

from tools.peers.job import WEIGHTS_FILE, Budget, Job, write_answer

# Its defaults, 256² patches at 3e-4, are meant for 40,000 steps. Minutes favour more, larger steps.
PATCH, BATCH, LEARNING_RATE = 96, 4, 2e-3


class OnBudget(keras.callbacks.Callback):
    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self.budget = budget

    def on_train_batch_begin(self, batch: int, logs: dict | None = None) -> None:
        self.model.optimizer.learning_rate = self.budget.next_rate(LEARNING_RATE)
        self.model.stop_training = self.budget.progress == 1


def build() -> StarDist2D:
    config = Config2D(
        grid=(2, 2), train_patch_size=(PATCH, PATCH), train_batch_size=BATCH, train_reduce_lr=None
    )
    return StarDist2D(config, basedir=None)


def fit(job: Job) -> tuple[list[np.ndarray], int]:
    """Return the weights and the number of steps."""
    keras.utils.set_random_seed(job.seed)
    rng = np.random.default_rng(job.seed)

    def augment(image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kinds and ranges of StarDist's 2D training example."""
        turns, step = int(rng.integers(4)), int(rng.choice([1, -1]))
        image, labels = (np.rot90(array[::step], turns) for array in (image, labels))
        image = image * rng.uniform(0.6, 2) + rng.uniform(-0.2, 0.2)
        return image + rng.normal(0, rng.uniform(0, 0.02), image.shape), labels

    def at_least_a_patch(array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, max(PATCH - size, 0)) for size in array.shape])

    model, budget = build(), Budget(job.minutes)
    model.prepare_for_training()
    model.callbacks.append(OnBudget(budget))
    images = [at_least_a_patch(image) for image in job.training_images]
    labels = [at_least_a_patch(fill_label_holes(each)) for each in job.training_labels]
    # It insists on validation data for a loss that decides nothing here.
    model.train(
        images, labels, (images[:1], labels[:1]), augmenter=augment, epochs=1, steps_per_epoch=10**7
    )
    return model.keras_model.get_weights(), budget.steps


def load(folder: Path, thresholds: dict[str, float]) -> Callable[[np.ndarray], np.ndarray]:
    """Return what `main` trained, as a function from a normalised image to labels."""
    model = build()
    model.keras_model.set_weights(list(np.load(folder / WEIGHTS_FILE).values()))
    model.thresholds = thresholds
    return lambda image: model.predict_instances(image)[0]


def main(folder: Path) -> None:
    job, model = Job.read(folder), build()
    # oneDNN speeds up its training as it does ours, but can cripple its prediction, so only a
    # second process gets it.
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
    with ProcessPoolExecutor(1, get_context("spawn")) as trainer:
        weights, steps = trainer.submit(fit, job).result()
    np.savez(folder / WEIGHTS_FILE, *weights)
    model.keras_model.set_weights(weights)
    model.optimize_thresholds(job.validation_images, job.validation_labels, save_to_json=False)
    predictions = [model.predict_instances(image, scale=job.scale)[0] for image in job.test_images]
    details = {
        "version": version("stardist"),
        "precision": "float32",
        "steps": steps,
        "thresholds": {name: float(value) for name, value in model.thresholds._asdict().items()},
    }
    write_answer(folder, predictions, details)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
