"""The paper's Table 1 and Fig. 4: its losses and decision rules, on our three-output network."""

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click
import keras
from matplotlib.figure import Figure

import keras_w3
from keras_w3.exporting.ensemble import ensemble_candidates
from keras_w3.exporting.tuning import tune
from keras_w3.exporting.validator import Validator
from keras_w3.graph.frozen import Network, combine, freeze
from keras_w3.models.checkpoint import Checkpoint
from keras_w3.models.folder import CHECKPOINT_FILE
from keras_w3.network.storage import load_network
from keras_w3.samples.sample import Sample, load_samples
from keras_w3.settings import THRESHOLD_CANDIDATES, Candidates, Validation
from keras_w3.training.preparation import TrainingData, prepare_data
from tools.benchmarks.records import PAGE, markdown_table, publish, remembered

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
@click.option("--seed", default=0)
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table and the figure into docs/.")
def main(folder: Path, steps: int, seed: int, results: Path, docs: bool) -> None:
    """FOLDER has train/ and test/."""
    if steps % Validation.rounds:
        raise click.BadParameter(f"--steps must be a multiple of {Validation.rounds}.")
    work = results / "paper" / f"{folder.resolve().name}_{steps}_{seed}"
    data = prepare_data(load_samples(folder / "train", complete=True), None, seed)
    test = load_samples(folder / "test", complete=True)
    rows = {}
    for name, options in METHODS.items():
        run = partial(train, folder / "train", work / name, data, test, steps=steps, seed=seed)
        rows[name] = remembered(work / f"{name}.json", partial(run, **options))
    members = [freeze(keras.saving.load_model(work / m / "last.keras")) for m in COMB_MEMBERS]
    rows["COMB"] = remembered(
        work / "COMB.json",
        lambda: {"test": score_rules(combine(members), data, test, ensemble_candidates())},
    )
    table = markdown_table(
        ["Method", *(f"{rule} {score.upper()}" for rule in RULES for score in SCORES)],
        ([name, *(row["test"][r][s] for r in RULES for s in SCORES)] for name, row in rows.items()),
    )
    print(table)
    plot_curves((PAGE.parent if docs else work) / "pq_over_training.png", rows)
    if docs:
        method = f"{steps} steps each on `{folder.resolve().name}`, seed {seed}"
        publish("paper", f"{table}\n\n{method}, on {rows['W3']['hardware']}.")


if __name__ == "__main__":
    main()
