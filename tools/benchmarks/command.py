"""Time whole commands, from the start of the process to its end."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from tools.benchmarks.records import hardware, markdown_table, publish
from tools.draw_cells import draw_field, write_fields

SIDE, CELLS, MANY = 256, 40, 200
COMMAND = ("-m", "keras_w3")


def seconds_of(*words: str, repeats: int) -> float:
    """The median. Each run has an empty folder, so that none finds an earlier one's results."""
    seconds = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            command = [sys.executable, *words]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(data: Path, docs: bool) -> None:
    """DATA holds annotated images to time a fit on."""
    rows = [
        [f"`{flag}`", seconds_of(*COMMAND, flag, repeats=9)] for flag in ("--help", "--version")
    ]
    rows.append(
        ['`python -c "import tensorflow"`', seconds_of("-c", "import tensorflow", repeats=3)]
    )
    rng = np.random.default_rng(0)
    for count in (1, MANY):
        with tempfile.TemporaryDirectory() as folder:
            write_fields(Path(folder), [draw_field(rng, (SIDE, SIDE), CELLS) for _ in range(count)])
            seconds = seconds_of(*COMMAND, "segment", f"{folder}/images", repeats=3)
        rows.append([f"`segment`, {count} × {SIDE}²", seconds])
    fitting = seconds_of(
        *COMMAND, "fit", str(data.absolute()), "-o", "model", "--minutes", "1", repeats=1
    )
    rows.append([f"`fit {data.parent.name}/{data.name} --minutes 1`", fitting])
    table = markdown_table(["Command", "Seconds"], rows)
    print(table)
    if docs:
        publish("command", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()
