"""The shipped model with no option: on every set, enlarged, spoilt, and as the start of a fit."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import click
import numpy as np
import tifffile

import keras_w3
from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.pairing import find_training_pairs
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.compare import run_keras_w3
from tools.benchmarks.distortions import ARTEFACTS, ENLARGEMENTS
from tools.benchmarks.records import hardware, markdown_table, publish, remembered
from tools.shipped.sources import REAL

FIGURES = Path(__file__).with_name("untrained.json")
# In these sets the first of two channels shows the cells.
TWO_CHANNELS = ("cell_painting", "cellpose_2ch")
# These have no train/, so their odd images were looked at while the model was made.
HALF_STUDIED = ("cellpose_2ch", "monuseg")
DISTORTED = {"dsb2018": ENLARGEMENTS | ARTEFACTS, "cornea": ENLARGEMENTS, "usiigaci": ENLARGEMENTS}
# The set, the number of cells to learn from or None for all, the minutes, the start and the seeds.
FITS = (
    ("tcells", 100, 1, "shipped", 3),
    ("tcells", None, 5, "shipped", 3),
    ("tcells", None, 5, "scratch", 3),
    ("usiigaci", None, 5, "scratch", 1),
    ("usiigaci", None, 30, "scratch", 1),
)

PQ_BANDS = {"under 0.3": (0, 0.3), "0.3 to 0.7": (0.3, 0.7), "over 0.7": (0.7, 2)}
PUBLISHED = ("sets", "flags", "distorted", "precisions")
EXISTING = click.Path(exists=True, path_type=Path)

Rows = Iterator[list[Any]]


def segment_set(
    model: keras_w3.Model, test: Path, output: Path, precision: str = "auto"
) -> keras_w3.RunSummary:
    channel = 1 if test.parent.name in TWO_CHANNELS else None
    summary = keras_w3.segment(
        test / "images",
        output,
        model,
        channel=channel,
        link="none",
        truth=test,
        precision=precision,
    )
    if summary.failures:
        raise RuntimeError(summary.failures)
    return summary


def score_sets(runs: Mapping[str, keras_w3.RunSummary]) -> Rows:
    for name, run in runs.items():
        assert run.scores
        parts = {name: [run.scores]}
        if name in HALF_STUDIED:
            parts[f"{name}, the unseen half"] = [*run.scores["images"].values()][1::2]
        for title, scores in parts.items():
            tp, fp, fn = (sum(each[key] for each in scores) for key in ("tp", "fp", "fn"))
            pq = sum(each["sq"] * each["tp"] for each in scores) / (tp + (fp + fn) / 2)
            yield [title, "yes" if name in REAL else "no", tp + fn, tp / (tp + fp + fn), pq]


def score_precisions(
    runs: Mapping[str, keras_w3.RunSummary], exact: Mapping[str, keras_w3.RunSummary]
) -> Rows:
    if exact:
        pqs = np.array(
            [[(each[name].scores or {})["pq"] for each in (exact, runs)] for name in runs]
        )
        losses = pqs[:, 0] - pqs[:, 1]
        yield [len(runs), *(f"{each:.4f}" for each in (*pqs.mean(0), losses.mean())), losses.max()]


def score_flags(runs: Iterable[keras_w3.RunSummary]) -> Rows:
    images = [
        (scores["pq"], name in run.flags)
        for run in runs
        for name, scores in (run.scores or {})["images"].items()
    ]
    for title, (low, high) in PQ_BANDS.items():
        flagged = [is_flagged for pq, is_flagged in images if low <= pq < high]
        yield [title, len(flagged), sum(flagged), f"{np.mean(flagged):.0%}"]


def score_cases(run: keras_w3.RunSummary) -> Rows:
    for name, scores in (run.scores or {})["images"].items():
        yield [name, scores["tp"] + scores["fn"], scores["tp"], scores["fp"], scores["pq"]]


def score_distortions(model: keras_w3.Model, data: Path) -> Rows:
    for name, distortions in DISTORTED.items():
        pairs = find_training_pairs(data / name / "test")
        images = [np.atleast_3d(read_image(path).pixels).mean(-1, np.float32) for path, _ in pairs]
        truths = [read_labels(mask) for _, mask in pairs]
        own = keras_w3.evaluate(list(map(model.segment, images)), truths)["pq"]
        for title, distort in distortions.items():
            rng = np.random.default_rng(0)
            distorted = (distort(rng, *pair) for pair in zip(images, truths, strict=True))
            found, true = zip(*((model.segment(x), labels) for x, labels in distorted), strict=True)
            pq = keras_w3.evaluate(found, true)["pq"]
            yield [name, title, pq, f"{pq / own:.0%}"]


def count_cells(model: keras_w3.Model, paths: tuple[Path, ...]) -> Rows:
    for path in paths:
        with tempfile.TemporaryDirectory() as output:
            summary = keras_w3.segment(path, output, model, save="none")
        yield from ([name, cells] for name, cells in summary.cells.items())


def score_fits(data: Path, results: Path) -> Rows:
    for name, cells, minutes, start, seeds in FITS:
        scores = []
        for seed in range(seeds):
            work = results / f"{name}_{cells}_{minutes}_{start}_{seed}"
            case = partial(_fit, data / name, cells, minutes, start, seed, work)
            scores.append(remembered(work.with_suffix(".json"), case)["scores"]["pq"])
        yield [name, cells or "all", minutes, start, seeds, float(np.mean(scores))]


def _fit(
    data: Path, cells: int | None, minutes: float, start: str, seed: int, work: Path
) -> dict[str, Any]:
    shutil.rmtree(work, ignore_errors=True)
    train = Path(shutil.copytree(data / "train" / "images", work / "train" / "images")).parent
    masks = {path.stem: read_labels(mask) for path, mask in find_training_pairs(data / "train")}
    every = [(stem, cell) for stem, labels in masks.items() for cell in range(1, labels.max() + 1)]
    chosen = [every[at] for at in np.random.default_rng(seed).permutation(len(every))[:cells]]
    for stem, labels in masks.items():
        kept = np.isin(labels, [cell for owner, cell in chosen if owner == stem]) | (labels < 0)
        tifffile.imwrite(train / "images" / f"{stem}_masks.tif", labels * kept)
    flags = ("--from", start) if start == "scratch" else ()
    return run_keras_w3(train / "images", data / "test", minutes, seed, work, *flags)


@click.command()
@click.argument("data", type=EXISTING)
@click.option("--cases", type=EXISTING, help="Also score each of these images/ against its masks/.")
@click.option("--count", multiple=True, type=EXISTING, help="Also count the cells in these images.")
@click.option("--fits", is_flag=True, help="Also run the fits, which take 80 minutes.")
@click.option("--float32", is_flag=True, help="Also segment all sets in float32, to compare.")
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the tables into docs/benchmarks.md.")
def main(
    data: Path,
    cases: Path | None,
    count: tuple[Path, ...],
    fits: bool,
    float32: bool,
    results: Path,
    docs: bool,
) -> None:
    """DATA holds a folder for each set, with test/ in it."""
    configure_tensorflow()
    model, results = keras_w3.load(), results / "untrained"
    tests = {test.parent.name: test for test in sorted(data.glob("*/test"))}
    runs = {name: segment_set(model, test, results / name) for name, test in tests.items()}
    others = [segment_set(model, cases, results / "cases")] if cases else []
    exact = {
        name: segment_set(model, test, results / "float32" / name, "float32")
        for name, test in tests.items()
        if float32
    }
    tables = {
        "sets": ("Set, Trained on its train/, Cells, AP50, PQ", score_sets(runs)),
        "precisions": (
            "Sets, PQ in float32, PQ in 8 bits, Mean loss, Largest loss",
            score_precisions(runs, exact),
        ),
        "flags": ("PQ, Images, Flagged, Share", score_flags([*runs.values(), *others])),
        "cases": ("Image, Cells, Found, False, PQ", chain(*map(score_cases, others))),
        "counts": ("Image, Cells", count_cells(model, count)),
        "distorted": ("Set, Change, PQ, Of its own PQ", score_distortions(model, data)),
        "fits": ("Set, Cells, Minutes, From, Seeds, PQ", score_fits(data, results) if fits else ()),
    }
    figures: dict[str, Any] = {"hardware": hardware()}
    for name, (titles, measured) in tables.items():
        if rows := list(measured):
            figures[name] = [dict(zip(titles.split(", "), row, strict=True)) for row in rows]
            print(table := markdown_table(titles.split(", "), rows), end="\n\n", flush=True)
            if docs and name in PUBLISHED:
                publish(name, table)
    if docs:
        FIGURES.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
