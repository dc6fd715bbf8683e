"""What `fit` gains by starting from the shipped model, on a set which that model has not seen."""

import shutil
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click

from tools.benchmarks.compare import run_keras_w3
from tools.benchmarks.records import hardware, markdown_table, publish, remembered
from tools.benchmarks.weak_labels import write_weakened

CASES = (("full", 1), ("full", 5), ("tenth", 1))
STARTS = {"shipped": (), "scratch": ("--from", "scratch")}


def measure(data: Path, labels: str, minutes: float, start: str, work: Path) -> dict[str, Any]:
    shutil.rmtree(work, ignore_errors=True)
    (work / "train").mkdir(parents=True)
    write_weakened(data / "train", work / "train", labels, seed=0)
    return run_keras_w3(work / "train", data / "test", minutes, 0, work, *STARTS[start])


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(data: Path, results: Path, docs: bool) -> None:
    """DATA has train/ and test/."""
    rows = []
    for (labels, minutes), start in product(CASES, STARTS):
        work = results / "start" / f"{data.resolve().name}_{labels}_{minutes}_{start}"
        case = partial(measure, data, labels, minutes, start, work)
        run = remembered(work.with_name(f"{work.name}.json"), case)
        scores = [run["scores"][name] for name in ("ap50", "pq")]
        rows.append([labels, minutes, start, run["precision"], run["steps"], *scores])
    table = markdown_table(["Labels", "Minutes", "From", "Format", "Steps", "AP50", "PQ"], rows)
    print(table)
    if docs:
        publish("start", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()
