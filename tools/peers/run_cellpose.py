"""Train Cellpose 3 from scratch for a fixed time, tune its thresholds, and label the test images.

Its own loop counts epochs, so this one calls its targets, augmentation and loss against the clock.
"""

import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cellpose import dynamics, metrics, models, train, transforms

from tools.peers.job import WEIGHTS_FILE, Budget, Job, write_answer

# Its default, eight 224² crops, would allow a few dozen steps in five minutes on a CPU.
CROP, BATCH, LEARNING_RATE, WEIGHT_DECAY = 96, 4, 2e-3, 1e-5
CELL_THRESHOLDS = (0.0, -1.0, 1.0)
# 0 turns the flow check off.
FLOW_THRESHOLDS = (0.4, 0.8, 1.5, 0.0)


def build() -> Any:
    return models.CellposeModel(pretrained_model=False, model_type=None, mkldnn=False)


def fit(model: Any, job: Job) -> int:
    rng, budget = np.random.default_rng(job.seed), Budget(job.minutes)
    # It leaves out images with fewer than five cells.
    usable = [i for i, each in enumerate(job.training_labels) if len(np.unique(each)) > 5]
    images = [np.stack([job.training_images[i], 0 * job.training_images[i]]) for i in usable]
    flows = dynamics.labels_to_flows([job.training_labels[i] for i in usable], device=model.device)
    optimiser = torch.optim.AdamW(model.net.parameters(), weight_decay=WEIGHT_DECAY)
    model.net.train()
    while budget.progress < 1:
        optimiser.param_groups[0]["lr"] = budget.next_rate(LEARNING_RATE)
        chosen = rng.integers(len(usable), size=BATCH)
        crops, targets, _ = transforms.random_rotate_and_resize(
            [images[i] for i in chosen],
            [flows[i][1:] for i in chosen],
            scale_range=0.5,
            xy=(CROP, CROP),
        )
        loss = train._loss_fn_seg(targets, model.net(torch.from_numpy(crops))[0], model.device)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return budget.steps


def tune(model: Any, job: Job) -> dict[str, float]:
    outputs = [
        model.eval(image, channels=[0, 0], normalize=False, rescale=1.0, compute_masks=False)[1]
        for image in job.validation_images
    ]

    @cache
    def quality(cell: float, flow: float) -> float:
        found = [
            dynamics.compute_masks(
                o[1], o[2], cellprob_threshold=cell, flow_threshold=flow, min_size=15
            )
            for o in outputs
        ]
        _, tp, fp, fn = metrics.average_precision(job.validation_labels, found, [0.5, 0.75])
        return float(np.mean(tp.sum(0) / np.maximum((tp + fp + fn).sum(0), 1)))

    flow = max(FLOW_THRESHOLDS, key=lambda flow: quality(CELL_THRESHOLDS[0], flow))
    cell = max(CELL_THRESHOLDS, key=lambda cell: quality(cell, flow))
    return {"cellprob_threshold": cell, "flow_threshold": flow}


def load(folder: Path, thresholds: dict[str, float]) -> Callable[[np.ndarray], np.ndarray]:
    """Return what `main` trained, as a function from a normalised image to labels."""
    model, weights = build(), np.load(folder / WEIGHTS_FILE)
    model.net.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights})
    options = {"channels": [0, 0], "normalize": False, "rescale": 1.0, **thresholds}
    return lambda image: model.eval(image, **options)[0]


def main(folder: Path) -> None:
    job = Job.read(folder)
    torch.manual_seed(job.seed)
    np.random.seed(job.seed)  # noqa: NPY002 (its augmentation draws from the global generator)
    model = build()
    steps = fit(model, job)
    np.savez(folder / WEIGHTS_FILE, **{k: v.numpy() for k, v in model.net.state_dict().items()})
    thresholds = tune(model, job)
    predictions = [
        model.eval(image, channels=[0, 0], normalize=False, rescale=job.scale, **thresholds)[0]
        for image in job.test_images
    ]
    details = {"version": version("cellpose"), "precision": "float32", "steps": steps}
    write_answer(folder, predictions, {**details, "thresholds": thresholds})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
