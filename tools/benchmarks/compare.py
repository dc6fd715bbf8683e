"""Train keras-w3, StarDist and Cellpose 3 from scratch for the same time, and score them alike."""

import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np

import keras_w3
from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.pairing import find_training_pairs
from keras_w3.models.folder import find_version
from keras_w3.models.record import ModelRecord
from tools.benchmarks.records import ROOT, markdown_table, publish, remembered
from tools.peers.environment import install
from tools.peers.job import Job, normalise, read_answer

REQUIREMENTS = {
    "stardist": ["stardist==0.9.2", "tensorflow"],
    "cellpose": ["cellpose==3.1.1.3", "torch==2.13.0"],
}
TOOLS = ("keras-w3", *REQUIREMENTS)
COLUMNS = ("ap50", "ap50_by_image", "pq", "merged", "split", "missed", "spurious")


def work_folder(results: Path, data: Path, minutes: float, tool: str, seed: int) -> Path:
    """Where a run leaves its trained model."""
    return results / "compare" / f"{data.resolve().name}_{minutes:g}_{tool}_{seed}"


def train_and_score(
    tool: str,
    train: Path,
    test: Path,
    minutes: float,
    seed: int,
    work: Path,
    results: Path,
    *flags: str,
) -> dict[str, Any]:
    """`flags` go to `keras-w3 fit`."""
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    if tool == "keras-w3":
        # The shipped model has seen most sets' training labels.
        return run_keras_w3(train, test, minutes, seed, work, "--from", "scratch", *flags)
    return run_peer(tool, peer_python(tool, results), train, test, minutes, seed, work)


def run_keras_w3(
    train: Path, test: Path, minutes: float, seed: int, work: Path, *flags: str
) -> dict[str, Any]:
    command, model, labels = [sys.executable, "-m", "keras_w3"], work / "model", work / "labels"
    options = ["--minutes", str(minutes), "--seed", str(seed), *flags]
    started = time.monotonic()
    subprocess.run([*command, "fit", str(train), "-o", str(model), *options], check=True)
    fit_seconds = time.monotonic() - started
    segment = ["segment", str(test), "-m", str(model), "-o", str(labels), "--save", "none"]
    subprocess.run([*command, *segment], check=True)
    training = ModelRecord.read(find_version(model)).training
    return {
        "version": keras_w3.__version__,
        "precision": training["device"].split()[-1],
        "steps": training["steps"],
        "annotated_share": training["annotated_share"],
        "fit_seconds": fit_seconds,
        "scores": keras_w3.evaluate(labels, test),
    }


def run_peer(
    tool: str, python: Path, train: Path, test: Path, minutes: float, seed: int, work: Path
) -> dict[str, Any]:
    peer_job(tool, train, test, minutes, seed).write(work)
    subprocess.run([python, "-m", f"tools.peers.run_{tool}", work.absolute()], cwd=ROOT, check=True)
    predictions, details = read_answer(work)
    truths = [read_labels(mask) for _, mask in find_training_pairs(test)]
    return {**details, "scores": keras_w3.evaluate(predictions, truths)}


def peer_python(tool: str, results: Path) -> Path:
    return install(results / "environments" / tool, REQUIREMENTS[tool])


def peer_job(tool: str, train: Path, test: Path, minutes: float, seed: int) -> Job:
    """The split and the rescaling that `fit` would use, with the peer's own normalisation."""
    from keras_w3.samples.sample import Sample
    from keras_w3.training.preparation import prepare_data

    def samples(folder: Path) -> list[Sample]:
        loaded = []
        for image_path, mask_path in find_training_pairs(folder):
            grey = np.atleast_3d(read_image(image_path).pixels).mean(axis=-1, keepdims=True)
            labels = read_labels(mask_path)
            unchecked = np.zeros(labels.shape, bool)
            loaded.append(Sample(image_path.stem, normalise(tool, grey), labels, unchecked))
        return loaded

    prepared = prepare_data(samples(train), None, seed)
    validation = [sample.rescaled(prepared.scale) for sample in prepared.validation]
    return Job(
        minutes,
        seed,
        prepared.scale,
        training_images=[sample.image[..., 0] for sample in prepared.training],
        training_labels=[sample.labels for sample in prepared.training],
        validation_images=[sample.image[..., 0] for sample in validation],
        validation_labels=[sample.labels for sample in validation],
        test_images=[sample.image[..., 0] for sample in samples(test)],
    )


def tabulate(runs: list[dict[str, Any]]) -> str:
    """One row for each set, time and tool, with the mean over its seeds."""
    groups = defaultdict(list)
    for run in runs:
        by_image = np.mean([image["ap50"] for image in run["scores"]["images"].values()])
        flattened = {**run, **run["scores"], "ap50_by_image": by_image}
        groups[run["set"], run["minutes"], TOOLS.index(run["tool"])].append(flattened)
    rows = []
    for (name, minutes, _), group in sorted(groups.items()):
        mean = {key: float(np.mean([run[key] for run in group])) for key in ("steps", *COLUMNS)}
        first, seeds = group[0], ", ".join(str(run["seed"]) for run in group)
        formats = ", ".join(sorted({run["precision"] for run in group}))
        about = [name, f"{minutes:g}", f"{first['tool']} {first['version']}", formats]
        figures = [
            mean[key] if key.startswith(("ap", "pq")) else round(mean[key]) for key in COLUMNS
        ]
        each = ", ".join(f"{run['pq']:.3f}" for run in group)
        rows.append([*about, seeds, round(mean["steps"]), *figures, each])
    header = ["Set", "Minutes", "Tool", "Format", "Seeds", "Steps", "AP50", "AP50 by image", "PQ"]
    table = markdown_table([*header, *(key.title() for key in COLUMNS[3:]), "PQ by seed"], rows)
    return f"{table}\n\nMeasured on {' and '.join(sorted({run['hardware'] for run in runs}))}."


@click.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--minutes", default=5.0)
@click.option("--seed", "seeds", multiple=True, type=int, default=[0])
@click.option("--tool", "tools", multiple=True, type=click.Choice(TOOLS), default=TOOLS)
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(
    sets: list[Path], minutes: float, seeds: list[int], tools: list[str], results: Path, docs: bool
) -> None:
    """Each of SETS has train/ and test/. The table covers every run kept in --results."""

    def measure(data: Path, tool: str, seed: int, work: Path) -> dict[str, Any]:
        about = {"set": data.resolve().name, "minutes": minutes, "tool": tool, "seed": seed}
        return about | train_and_score(
            tool, data / "train", data / "test", minutes, seed, work, results, "--complete"
        )

    for data, tool, seed in product(sets, tools, seeds):
        work = work_folder(results, data, minutes, tool, seed)
        remembered(work.with_name(f"{work.name}.json"), partial(measure, data, tool, seed, work))
    table = tabulate([json.loads(p.read_text()) for p in sorted(results.glob("compare/*.json"))])
    print(table)
    if docs:
        publish("compare", table)


if __name__ == "__main__":
    main()
