"""How much of the full-label PQ is kept when the training labels are incomplete or sloppy."""

import json
import shutil
import tempfile
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np
import tifffile
from matplotlib.figure import Figure

from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.layout.pairing import find_training_pairs
from tools.benchmarks.compare import TOOLS, train_and_score
from tools.benchmarks.records import PAGE, markdown_table, publish, remembered
from tools.benchmarks.weaken import RANDOM_SHARES, WEAKENINGS

PLOT_FILE = "pq_by_share.png"
# The runs of one set, tool and kind of labels, by those three.
Groups = dict[tuple[str, str, str], list[dict[str, Any]]]


def write_weakened(source: Path, target: Path, labels: str, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for image, mask in find_training_pairs(source):
        shutil.copy(image, target)
        weakened = WEAKENINGS[labels](rng, read_labels(mask))
        tifffile.imwrite(target / f"{image.stem}_masks.tif", weakened, compression="zlib")


def measure(
    data: Path, tool: str, labels: str, seed: int, minutes: float, work: Path, results: Path
) -> dict[str, Any]:
    about = {"set": data.resolve().name, "tool": tool, "labels": labels, "seed": seed}
    with tempfile.TemporaryDirectory() as train:
        write_weakened(data / "train", Path(train), labels, seed)
        return about | train_and_score(
            tool, Path(train), data / "test", minutes, seed, work, results
        )


def mean_pq(runs: list[dict[str, Any]]) -> float:
    return float(np.mean([run["scores"]["pq"] for run in runs]))


def tabulate(groups: Groups) -> str:
    def in_order(key: tuple[str, str, str]) -> tuple[str, int, int]:
        return key[0], TOOLS.index(key[1]), list(WEAKENINGS).index(key[2])

    rows = []
    for name, tool, labels in sorted(groups, key=in_order):
        runs = groups[name, tool, labels]
        seeds = [run["seed"] for run in runs]
        full = [run for run in groups.get((name, tool, "full"), []) if run["seed"] in seeds]
        is_comparable = labels != "full" and len(full) == len(runs)
        each = ", ".join(f"{run['scores']['pq']:.3f}" for run in runs)
        kept = f"{mean_pq(runs) / mean_pq(full):.1%}" if is_comparable else ""
        shares = [run["annotated_share"] for run in runs if "annotated_share" in run]
        believed = f"{np.mean(shares):.0%}" if shares else ""
        listed = ", ".join(map(str, seeds))
        rows.append([name, tool, labels, listed, each, mean_pq(runs), kept, believed])
    header = ["Set", "Tool", "Labels", "Seeds", "PQ by seed", "PQ", "Kept", "Believed outlined"]
    return markdown_table(header, rows)


def plot(path: Path, groups: Groups, name: str) -> None:
    figure = Figure(figsize=(5.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for tool in TOOLS:
        points = [
            (100 * share, mean_pq(groups[name, tool, labels]))
            for labels, share in RANDOM_SHARES.items()
            if (name, tool, labels) in groups
        ]
        if points:
            axes.plot(*zip(*points, strict=True), marker="o", label=tool)
    axes.set(
        title=name,
        xlabel="cells outlined, %",
        ylabel="test PQ",
        xlim=(0, 105),
        ylim=(0, 1.1 * axes.get_ylim()[1]),
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path)


@click.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--labels",
    "kinds",
    multiple=True,
    type=click.Choice(list(WEAKENINGS)),
    default=list(WEAKENINGS),
)
@click.option("--minutes", default=5.0)
@click.option("--seed", "seeds", multiple=True, type=int, default=[0])
@click.option("--tool", "tools", multiple=True, type=click.Choice(TOOLS), default=TOOLS[:1])
@click.option("--plot", "plotted", default="tcells", help="The set whose PQ is plotted by share.")
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table and the plot into docs/.")
def main(
    sets: list[Path],
    kinds: list[str],
    minutes: float,
    seeds: list[int],
    tools: list[str],
    plotted: str,
    results: Path,
    docs: bool,
) -> None:
    """Each of SETS has train/ and test/. The table covers all kept runs of that many minutes."""
    folder = results / "weak_labels" / f"{minutes:g}"
    for data, tool, seed, labels in product(sets, tools, seeds, kinds):
        work = folder / f"{data.resolve().name}_{tool}_{labels}_{seed}"
        run = partial(measure, data, tool, labels, seed, minutes, work, results)
        remembered(work.with_name(f"{work.name}.json"), run)
    runs = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    groups: Groups = defaultdict(list)
    for each in runs:
        groups[each["set"], each["tool"], each["labels"]].append(each)
    table = tabulate(groups)
    print(table)
    if any(name == plotted for name, _, _ in groups):
        plot((PAGE.parent if docs else folder) / PLOT_FILE, groups, plotted)
    if docs:
        hardware = " and ".join(sorted({each["hardware"] for each in runs}))
        publish("weak", f"{table}\n\n{minutes:g} minutes each, on {hardware}.")


if __name__ == "__main__":
    main()
