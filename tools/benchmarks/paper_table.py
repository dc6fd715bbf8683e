"""The paper's Table 1 and Fig. 4: its losses and decision rules, on our three-output network.

Mask R-CNN, the one row with a network of its own, trains in a separate environment.
"""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import Any

import click
import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure

import keras_w3
from keras_w3.exporting.ensemble import ensemble_candidates
from keras_w3.exporting.tuning import tune
from keras_w3.exporting.validator import Validator
from keras_w3.graph.convolutions import Network
from keras_w3.graph.frozen import combine, freeze
from keras_w3.graph.rules import decode
from keras_w3.metrics.panoptic import Scores, pool, score
from keras_w3.models.checkpoint import Checkpoint
from keras_w3.models.folder import CHECKPOINT_FILE
from keras_w3.network.storage import load_network
from keras_w3.samples.sample import Sample, load_samples
from keras_w3.settings import THRESHOLD_CANDIDATES, Candidates, Validation
from keras_w3.training.preparation import TrainingData, prepare_data
from tools.benchmarks.records import PAGE, ROOT, markdown_table, publish, remembered
from tools.peers.detections import BoxedCells, Detections
from tools.peers.environment import install
from tools.peers.job import Job, read_answer

METHODS: dict[str, dict[str, Any]] = {
    "LSMAX": {"loss": "lovasz"},
    "BWM": {"loss": "bwm"},
    "UNET": {"loss": "unet"},
    "W3": {"tempered": False},
    "W3 tempered": {},
    "W3 tempered, no contrast modulation": {"touching_contrast": False},
}
COMB_MEMBERS = ("BWM", "UNET", "W3")
RULES = {"MAP": "map", "TH": "threshold", "WT": "paper_watershed"}
SCORES = ("p05", "rq", "sq", "pq")
# Untempered weights can push the best thresholds past the usual range.
WIDE_LEVELS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
WIDE_CANDIDATES: dict[str, Candidates] = {
    rule: {name: (start, WIDE_LEVELS) for name, (start, _) in candidates.items()}
    for rule, candidates in THRESHOLD_CANDIDATES.items()
}
MRCNN_REQUIREMENTS = ("torch==2.16.0", "torchvision==0.29.2", "timm==1.1.0")
# A box has no touching class, so TH has a single threshold.
MRCNN_CANDIDATES: dict[str, Candidates] = {
    "map": {"min_area": (0.0, (0.0,))},
    "threshold": {"gamma1": (0.5, WIDE_LEVELS), "gamma2": (1.0, (1.0,))},
    "paper_watershed": WIDE_CANDIDATES["paper_watershed"],
}
# These choose among the detections, under every rule.
DETECTION_CANDIDATES: Candidates = {"min_score": (0.5, WIDE_LEVELS), "min_free": (0.5, WIDE_LEVELS)}


def score_rules(
    network: Network,
    data: TrainingData,
    test: list[Sample] | None,
    candidates: Mapping[str, Candidates] = WIDE_CANDIDATES,
) -> dict[str, dict[str, float]]:
    """Tune each rule on validation data, then score it on `test` or else on that data."""
    validator = Validator(network, data.validation, data.scale)
    scorer = Validator(network, test, data.scale) if test else validator

    def scores(rule: str) -> dict[str, float]:
        # The paper has no minimum area.
        space = {n: (0.0, (0.0,)) if n == "min_area" else c for n, c in candidates[rule].items()}
        best = tune(lambda trial: validator.pq(rule, trial), space, passes=1)
        return scorer.scores(rule, best).as_dict() | best

    return {name: scores(rule) for name, rule in RULES.items()}


def train(
    folder: Path, model: Path, data: TrainingData, test: list[Sample], **options: Any
) -> dict[str, Any]:
    """Fit one method, keeping its weights at each validation for the curve."""
    snapshots = {}

    def keep_snapshot(progress: float, seconds_left: float) -> None:
        if round(progress * options["steps"]) % (options["steps"] // Validation.rounds) == 0:
            checkpoint = Checkpoint.read(model / CHECKPOINT_FILE)
            snapshots[checkpoint.state.step] = checkpoint.weights

    shutil.rmtree(model, ignore_errors=True)
    options |= {"depth": False, "complete": True}
    keras_w3.fit(folder, model, start="scratch", on_progress=keep_snapshot, **options)
    network, curve = load_network(model), []
    for step, weights in snapshots.items():
        network.set_weights(weights)
        scores = score_rules(freeze(network), data, None)
        curve.append({"step": step} | {rule: scores[rule]["pq"] for rule in RULES})
    # The last weights, so that every method has had the same steps.
    network.save(model / "last.keras")
    return {"curve": curve, "test": score_rules(freeze(network), data, test)}


def decode_boxes(cells: BoxedCells, rule: str, *values: float) -> np.ndarray:
    """Apply a rule to each box on its own, as the paper does, and return the sheet's cell pixels.

    `values` are the rule's thresholds, in the order of `MRCNN_CANDIDATES`.
    """
    thresholds = dict(zip(MRCNN_CANDIDATES[rule], map(tf.constant, values), strict=True))
    return decode(rule, tf.constant(cells.maps()), thresholds, tf.constant(1.0)).numpy() > 0


def score_detections(
    found: Sequence[Detections], data: TrainingData, test: list[Sample]
) -> dict[str, dict[str, float]]:
    """Tune each rule on the validation images, which come first in `found`, and score `test`."""
    pairs = [
        (BoxedCells(each, sample.labels.shape, data.scale), sample.labels)
        for each, sample in zip(found, [*data.validation, *test], strict=True)
    ]
    for_tuning, for_test = pairs[: len(data.validation)], pairs[len(data.validation) :]

    def scores(rule: str) -> dict[str, float]:
        decoded = cache(decode_boxes)

        def labels(cells: BoxedCells, trial: Mapping[str, float]) -> np.ndarray:
            is_cell = decoded(cells, rule, *(trial[name] for name in MRCNN_CANDIDATES[rule]))
            return cells.labels(is_cell, trial["min_score"], trial["min_free"])

        def pooled(part: list[tuple[BoxedCells, np.ndarray]], trial: Mapping[str, float]) -> Scores:
            return pool(score(labels(cells, trial), truth) for cells, truth in part)

        space = {**DETECTION_CANDIDATES, **MRCNN_CANDIDATES[rule]}
        best = tune(lambda trial: pooled(for_tuning, trial).pq, space, passes=1)
        validation = {"validation_pq": pooled(for_tuning, best).pq}
        return pooled(for_test, best).as_dict() | best | validation

    return {name: scores(rule) for name, rule in RULES.items()}


def train_mrcnn(
    work: Path, results: Path, data: TrainingData, test: list[Sample], minutes: float, seed: int
) -> dict[str, Any]:
    """Train Mask R-CNN on the other rows' split, unless `work` already holds its detections."""

    def images(samples: list[Sample], scale: float) -> list[np.ndarray]:
        return [sample.rescaled(scale).image.mean(axis=-1) for sample in samples]

    if not (work / "answer.json").exists():
        python = install(results / "environments" / "maskrcnn", MRCNN_REQUIREMENTS)
        work.mkdir(parents=True, exist_ok=True)
        # Every image is resized here, and the peer needs no validation labels as it tunes nothing.
        Job(
            minutes,
            seed,
            scale=1.0,
            training_images=images(data.training, 1.0),
            training_labels=[sample.labels for sample in data.training],
            validation_images=images(data.validation, data.scale),
            validation_labels=[],
            test_images=images(test, data.scale),
        ).write(work)
        command = ["-m", "tools.peers.run_maskrcnn", str(work.absolute())]
        subprocess.run([python, *command], cwd=ROOT, check=True)
    arrays, details = read_answer(work)
    found = [Detections(*each) for each in batched(arrays, len(Detections._fields), strict=True)]
    return {**details, "minutes": minutes, "test": score_detections(found, data, test)}


def tabulate(rows: Mapping[str, dict[str, Any]]) -> str:
    return markdown_table(
        ["Method", *(f"{rule} {score.upper()}" for rule in RULES for score in SCORES)],
        ([name, *(row["test"][r][s] for r in RULES for s in SCORES)] for name, row in rows.items()),
    )


def plot_curves(path: Path, results: Mapping[str, dict[str, Any]]) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, rule in zip(figure.subplots(1, 3, sharey=True), RULES, strict=True):
        for name in METHODS:
            curve = results[name]["curve"]
            axes.plot([p["step"] for p in curve], [p[rule] for p in curve], marker=".", label=name)
        axes.set(title=rule, xlabel="step")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("validation PQ")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(path)


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--steps", default=1000)
@click.option(
    "--minutes", type=click.FloatRange(0, min_open=True), default=30.0, help="For Mask R-CNN."
)
@click.option("--only-mrcnn", is_flag=True, help="Run Mask R-CNN alone, and keep its row.")
@click.option("--seed", default=0)
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table and the figure into docs/.")
def main(
    folder: Path, steps: int, minutes: float, only_mrcnn: bool, seed: int, results: Path, docs: bool
) -> None:
    """FOLDER has train/ and test/."""
    if steps % Validation.rounds:
        raise click.BadParameter(f"--steps must be a multiple of {Validation.rounds}.")
    if only_mrcnn and docs:
        raise click.UsageError("--docs needs every row, so it cannot go with --only-mrcnn.")
    work = results / "paper" / f"{folder.resolve().name}_{steps}_{seed}"
    data = prepare_data(load_samples(folder / "train", complete=True), None, seed)
    test = load_samples(folder / "test", complete=True)
    peer = work.with_name(f"{folder.resolve().name}_MRCNN_{minutes:g}_{seed}")
    mrcnn = remembered(
        peer / "MRCNN.json", partial(train_mrcnn, peer, results, data, test, minutes, seed)
    )
    rows = {f"MRCNN ({mrcnn['minutes']:g} min, {mrcnn['steps']:,} steps)": mrcnn}
    if only_mrcnn:
        print(tabulate(rows))
        return
    for name, options in METHODS.items():
        run = partial(train, folder / "train", work / name, data, test, steps=steps, seed=seed)
        rows[name] = remembered(work / f"{name}.json", partial(run, **options))
    members = [freeze(keras.saving.load_model(work / m / "last.keras")) for m in COMB_MEMBERS]
    rows["COMB"] = remembered(
        work / "COMB.json",
        lambda: {"test": score_rules(combine(members), data, test, ensemble_candidates())},
    )
    table = tabulate(rows)
    print(table)
    plot_curves((PAGE.parent if docs else work) / "pq_over_training.png", rows)
    if docs:
        method = f"{steps} steps each on `{folder.resolve().name}`, seed {seed}"
        exception = f"MRCNN had the budget beside its name, on {mrcnn['hardware']}."
        publish("paper", f"{table}\n\n{method}, on {rows['W3']['hardware']}. {exception}")


if __name__ == "__main__":
    main()
