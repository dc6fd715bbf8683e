"""A simulated user corrects and retrains, through the same calls as the napari window."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import tifffile
from matplotlib.figure import Figure

import keras_w3
from keras_w3.correction import edits
from keras_w3.correction.corrections import Corrections
from keras_w3.correction.folder import list_images
from keras_w3.correction.proposing import TRAINING_SECONDS, Choices, Proposer, train
from keras_w3.correction.state import PlaneState
from keras_w3.correction.tour import Tour
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import TrainingSet
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.records import ROOT, markdown_table, publish, remembered
from tools.benchmarks.untrained import TWO_CHANNELS

FIGURES = Path(__file__).with_name("loop.json")
DRAWINGS, CLICKS = 50, 200
# The user accepts a proposal above this IoU, and rejects one with less than this share on cells.
ACCEPTED_IOU, REJECTED_SHARE = 0.7, 0.2
ALL_LABELS_MINUTES = 5

Pairs = list[tuple[np.ndarray, np.ndarray]]


@dataclass
class Effort:
    """What the user may still do in this round. Pressing Next counts as a click."""

    drawings: int
    clicks: int


def learning_and_scoring_parts(data: Path) -> tuple[Pairs, Pairs]:
    def read(part: str) -> Pairs:
        options = ReadOptions("1" if data.name in TWO_CHANNELS else None)
        planes = TrainingSet.given("data", data / part, None).read(options)
        return [(each.plane.pixels, each.annotation.labels) for each in planes]

    test = read("test")
    return (read("train"), test) if (data / "train").exists() else (test[::2], test[1::2])


def correct_place(
    corrections: Corrections, truth: np.ndarray, window: tuple[slice, ...], effort: Effort
) -> None:
    """Click what is right or no cell, and draw up to one other cell for each four clicks."""
    proposals, clicks_before = corrections.state().untouched, effort.clicks
    for label in np.unique(proposals[window][proposals[window] > 0])[: effort.clicks]:
        inside = proposals == label
        shared = np.bincount(np.maximum(truth[inside], 0), minlength=2)[1:]
        union = np.count_nonzero(inside | (truth == shared.argmax() + 1))
        is_right = shared.max() > ACCEPTED_IOU * union
        if is_right or np.mean(truth[inside] != 0) < REJECTED_SHARE:
            corrections.apply(0, edits.accept if is_right else edits.reject, np.argwhere(inside)[0])
            effort.clicks -= 1
    undone = truth[window][(truth[window] > 0) & (corrections.state().cells[window] == 0)]
    cells, areas = np.unique(undone, return_counts=True)
    share = max(round((clicks_before - effort.clicks + 1) * DRAWINGS / CLICKS), 1)
    for cell in cells[np.argsort(-areas)][: min(share, effort.drawings)]:
        effort.drawings -= corrections.apply(0, _paint_cell, truth == cell)


def _paint_cell(state: PlaneState, cell: np.ndarray) -> PlaneState:
    if 2 * np.count_nonzero(state.cells[cell]) > np.count_nonzero(cell):
        return state
    is_free = cell & (state.cells == 0)
    return edits.paint(state, np.where(is_free, state.cells.max() + 1, state.cells))


def score(model: Path | None, pairs: Pairs) -> float:
    images, truths = zip(*pairs, strict=True)
    return keras_w3.evaluate(list(map(keras_w3.load(model).segment, images)), truths)["pq"]


def play(
    learning: Pairs, scoring: Pairs, rounds: int, seconds: float, seed: int, draws: bool
) -> Iterator[dict[str, float]]:
    """Yield the PQ at the start and after each round, with the work done so far."""
    with tempfile.TemporaryDirectory() as name:
        folder, choices, proposer = Path(name), Choices(), Proposer()
        for number, (image, _) in enumerate(learning):
            tifffile.imwrite(folder / f"{number}.tif", image)
        tour, drawn, clicked = Tour(list_images(folder), proposer, seed), 0, 0
        yield {"drawn": 0, "clicks": 0, "pq": score(None, scoring)}
        for _ in range(rounds):
            effort = replace(allowed := Effort(draws * DRAWINGS // rounds, CLICKS // rounds))
            while effort.clicks > 0 and (stop := tour.next_stop(choices)):
                effort.clicks -= 1
                with stop.image.open() as stack:
                    corrections = Corrections(stop.image, stack)
                    corrections.propose(0, proposer.cells(stack, 0, choices).labels)
                truth = learning[int(stop.image.name)][1]
                correct_place(corrections, truth, stop.place.window, effort)
            drawn += allowed.drawings - effort.drawings
            clicked += allowed.clicks - effort.clicks
            started = time.perf_counter()
            choices = replace(choices, model=train(folder, choices, seconds))
            with list_images(folder)[0].open() as stack:
                proposer.cells(stack, 0, choices)
            done = {"drawn": drawn, "clicks": clicked, "wait": time.perf_counter() - started}
            yield done | {"pq": score(choices.model, scoring)}


def measure_set(data: Path, rounds: int, seconds: float, seeds: int, results: Path) -> Any:
    learning, scoring = learning_and_scoring_parts(data)

    def with_all_labels() -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as output:
            images, labels = zip(*learning, strict=True)
            model = keras_w3.fit((images, labels), output, minutes=ALL_LABELS_MINUTES)
            return {"pq": score(model, scoring)}

    def played(seed: int, draws: bool) -> dict[str, Any]:
        return {"rounds": list(play(learning, scoring, rounds, seconds, seed, draws))}

    def stored(name: str, measure: Any) -> dict[str, Any]:
        return remembered(results / "loop" / f"{data.name}_{name}.json", measure)

    return {
        "users": [stored(f"{seed}", partial(played, seed, True)) for seed in range(seeds)],
        "only_clicks": stored("only_clicks", partial(played, 0, False)),
        "all_labels": stored("all_labels", with_all_labels),
    }


def plot(figures: dict[str, Any], path: Path) -> None:
    figure = Figure((4.5 * len(figures), 3.5), layout="constrained")
    for axes, (name, found) in zip(
        figure.subplots(1, len(figures), squeeze=False)[0], figures.items(), strict=True
    ):
        for user in found["users"]:
            axes.plot(*([each[key] for each in user["rounds"]] for key in ("drawn", "pq")), "o-")
        axes.axhline(found["all_labels"]["pq"], color="grey", ls="--", label="all labels")
        axes.set(title=name, xlabel="Cells drawn by hand", ylabel="PQ")
        axes.legend()
    figure.savefig(path, dpi=90)


@click.command(context_settings={"show_default": True})
@click.argument("sets", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=3)
@click.option("--seconds", default=float(TRAINING_SECONDS), help="Of training in each round.")
@click.option("--seeds", default=3)
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table and the plot into docs/.")
def main(
    sets: Sequence[Path], rounds: int, seconds: float, seeds: int, results: Path, docs: bool
) -> None:
    """Each of SETS has test/. Without train/, its odd images are learnt from."""
    configure_tensorflow()
    figures = {data.name: measure_set(data, rounds, seconds, seeds, results) for data in sets}
    rows = []
    for name, found in figures.items():
        last = float(np.mean([user["rounds"][-1]["pq"] for user in found["users"]]))
        first, *_, clicked = (each["pq"] for each in found["only_clicks"]["rounds"])
        best = found["all_labels"]["pq"]
        wait = np.median([each["wait"] for user in found["users"] for each in user["rounds"][1:]])
        rows.append([name, first, clicked, last, best, f"{last / best:.0%}", round(wait)])
    header = ["Set", "Untrained", "Clicks only", "Clicks and drawing", "All labels", "Share"]
    header.append("Seconds from Train to outlines")
    print(table := markdown_table(header, rows))
    if docs:
        publish("loop", table)
        plot(figures, ROOT / "docs" / "pq_by_drawing.png")
        FIGURES.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
