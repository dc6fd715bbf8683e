"""Factor the trained network, and teach the result to give that network's outputs."""

import json
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import keras
import numpy as np
from keras import KerasTensor, ops

from keras_w3.models.folder import NETWORK_FILE
from keras_w3.network.conversion import fold_batch_norm, with_precision
from keras_w3.network.loss import DepthLoss
from keras_w3.network.optimiser import ConvolutionMuon
from keras_w3.network.trainer import learning_rate_factor
from tools.shipped.batches import BATCHES_PER_TURN, Batch, mixed_batches
from tools.shipped.factoring import factor, with_batch_norm
from tools.shipped.sources import REAL, read_fields
from tools.shipped.train import DISTILLING_FILE, finished_rounds, settings_for

DISTILLED_FILE = "distilled.keras"
LEARNING_RATE = 4e-4
# With no batch norm, decay shrinks the outputs too.
KERNEL_DECAY = 0.01
BATCH_SIZE = 16
TYPICAL_BATCHES = 3


def imitation_loss(targets: KerasTensor, logits: KerasTensor) -> KerasTensor:
    """`targets` [N, H, W, 5] has the teacher's logits, and then the weight map."""
    # As planes, because reductions over a short last axis are slow on a CPU.
    taught, learnt = (ops.transpose(each, (3, 0, 1, 2)) for each in (targets, logits))
    classes, depth = ops.split(learnt, [3])
    shares = ops.exp(taught[:3] - ops.logsumexp(taught[:3], axis=0))
    surprise = ops.logsumexp(classes, axis=0) - ops.sum(shares * classes, axis=0)
    depth_surprise = ops.softplus(depth) - ops.sigmoid(taught[3]) * depth
    return ops.mean(taught[4] * surprise + DepthLoss.WEIGHT * (1 - shares[0]) * depth_surprise)


def lessons(batches: Iterator[Batch], teacher: keras.Model) -> Iterator[tuple[np.ndarray, ...]]:
    """Images and targets, turned after the teacher saw them: so it is imitated as with --flips."""
    rng = np.random.default_rng(0)
    for batch in batches:
        logits = teacher.predict_on_batch(batch["image"])
        planes = [batch["image"], logits, batch["weights"][..., None]]
        crops = np.concatenate([plane.astype(np.float32) for plane in planes], axis=-1)
        for side in (crops, crops.swapaxes(1, 2)):
            for part in np.split(side, len(crops) // BATCH_SIZE):
                turned = np.rot90(part, int(rng.integers(4)), axes=(1, 2))
                yield turned[..., :1], turned[..., 1:]


def distilled_so_far(work: Path) -> dict[str, float]:
    path = work / DISTILLING_FILE
    nothing: dict[str, float] = {"distilling_steps": 0, "distilling_seconds": 0}
    return json.loads(path.read_text()) if path.exists() else nothing


def distil(work: Path, steps: int, precision: str) -> None:
    """`work` is as `train` left it. The steps of an earlier, shorter run count towards `steps`."""
    before = distilled_so_far(work)
    if (first_step := int(before["distilling_steps"])) >= steps:
        return
    settings = settings_for(1, precision, seed=len(finished_rounds(work)) + first_step)
    batches = mixed_batches({name: read_fields(work / f"{name}.npz") for name in REAL}, settings)
    spaced = islice(batches, 0, TYPICAL_BATCHES * BATCHES_PER_TURN, BATCHES_PER_TURN)
    typical = np.concatenate([batch["image"] for batch in spaced], dtype=np.float32)
    started, network = time.monotonic(), keras.saving.load_model(work / NETWORK_FILE)
    teacher = with_precision(fold_batch_norm(network), precision)
    if first_step:
        factored = fold_batch_norm(keras.saving.load_model(work / DISTILLED_FILE))
    else:
        factored = factor(network, typical)
    student = with_precision(factored, precision)
    trainer = keras.Sequential([student])
    # By this Keras knows to scale the loss in float16.
    trainer.dtype_policy = precision
    trainer.compile(ConvolutionMuon(KERNEL_DECAY, beta_2=0.99), imitation_loss)
    for step, lesson in zip(range(first_step, steps), lessons(batches, teacher), strict=False):
        trainer.optimizer.learning_rate = LEARNING_RATE * learning_rate_factor(step / steps)
        trainer.train_on_batch(*lesson)
        if step % 500 == 0:
            print(f"Distilling: step {step} of {steps}", flush=True)
    distilled = with_batch_norm(with_precision(student, "float32"), network, typical)
    distilled.save(work / DISTILLED_FILE)
    seconds = before["distilling_seconds"] + time.monotonic() - started
    done = {"distilling_steps": steps, "distilling_seconds": seconds}
    (work / DISTILLING_FILE).write_text(json.dumps(done))


if __name__ == "__main__":
    distil(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
