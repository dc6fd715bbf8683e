"""What `fit` gains by starting from the shipped model, on sets which that model has not seen."""

import shutil
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click

from tools.compare import run_keras_w3
from tools.records import hardware, markdown_table, publish, remembered

STARTS = {"shipped": (), "scratch": ("--from", "scratch")}


def measure(data: Path, minutes: float, start: str, work: Path) -> dict[str, Any]:
    shutil.rmtree(work, ignore_errors=True)
    return run_keras_w3(data / "train", data / "test", minutes, 0, work, *STARTS[start])


@click.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--minutes", "lengths", multiple=True, type=float, default=[1, 5])
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(sets: list[Path], lengths: list[float], results: Path, docs: bool) -> None:
    """Each of SETS has train/ and test/."""
    rows = []
    for data, minutes, start in product(sets, lengths, STARTS):
        name = data.resolve().name
        work = results / "start" / f"{name}_{minutes:g}_{start}"
        run = remembered(
            work.with_name(f"{work.name}.json"), partial(measure, data, minutes, start, work)
        )
        scores = run["scores"]
        rows.append(
            [
                name,
                f"{minutes:g}",
                start,
                run["precision"],
                run["steps"],
                scores["ap50"],
                scores["pq"],
            ]
        )
    table = markdown_table(["Set", "Minutes", "From", "Format", "Steps", "AP50", "PQ"], rows)
    print(table)
    if docs:
        publish("start", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()
