"""One round of training the shipped network, on whichever backend KERAS_BACKEND names."""

import json
import sys
import time
from pathlib import Path

import keras

from keras_w3.models.folder import NETWORK_FILE
from keras_w3.network.conversion import with_precision
from keras_w3.network.trainer import compile_trainer, learning_rate_factor
from keras_w3.network.unet import build_unet
from keras_w3.settings import Settings
from tools.shipped.batches import mixed_batches
from tools.shipped.sources import REAL, read_fields

ROUNDS_FILE = "rounds.json"
DISTILLING_FILE = "distilling.json"
# The fifth level doubles how far it sees, since nothing tells it the size of the cells.
WIDTHS = (32, 64, 96, 128, 192)
STEPS_PER_RATE = 100


class _Schedule(keras.callbacks.Callback):
    """Ends at `deadline`, and begins after the first epoch, which waits for the compiler."""

    def __init__(self, peak: float, deadline: float) -> None:
        super().__init__()
        self.peak, self.deadline, self.started, self.progress = peak, deadline, 0.0, 0.0

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        self.model.optimizer.learning_rate = self.peak * learning_rate_factor(self.progress)

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        now = time.monotonic()
        self.started = self.started or now
        self.progress = (now - self.started) / (self.deadline - self.started)
        self.model.stop_training = now >= self.deadline
        if epoch % 20 == 0:
            steps = (epoch + 1) * STEPS_PER_RATE
            print(f"{self.progress:4.0%}  step {steps}  loss {logs['loss']:.3f}")


def settings_for(minutes: float, precision: str, seed: int = 0) -> Settings:
    return Settings(
        minutes=minutes,
        precision=precision,
        seed=seed,
        complete=True,
        batch_size=32,
        crop_size=192,
        learning_rate=3e-3,
    )


def finished_rounds(work: Path) -> list[dict[str, float]]:
    path = work / ROUNDS_FILE
    return json.loads(path.read_text()) if path.exists() else []


def train(work: Path, minutes: float, precision: str) -> None:
    """`work` has the fields of each real set, and the network of the rounds so far."""
    deadline, rounds = time.monotonic() + 60 * minutes, finished_rounds(work)
    settings = settings_for(minutes, precision, seed=len(rounds))
    batches = mixed_batches({name: read_fields(work / f"{name}.npz") for name in REAL}, settings)
    keras.utils.set_random_seed(settings.seed)
    network = keras.saving.load_model(work / NETWORK_FILE) if rounds else build_unet(widths=WIDTHS)
    network = with_precision(network, precision)
    trainer = compile_trainer(network, settings)
    schedule = _Schedule(settings.learning_rate, deadline)
    trainer.fit(
        ((batch,) for batch in batches),
        epochs=10**9,
        steps_per_epoch=STEPS_PER_RATE,
        callbacks=[schedule],
        shuffle=False,
        verbose=0,
    )
    # What was distilled from the earlier weights no longer counts.
    (work / DISTILLING_FILE).unlink(missing_ok=True)
    with_precision(network, "float32").save(work / NETWORK_FILE)
    done = {"steps": int(trainer.optimizer.iterations), "seconds": deadline - schedule.started}
    (work / ROUNDS_FILE).write_text(json.dumps([*rounds, done]))


if __name__ == "__main__":
    train(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3])
