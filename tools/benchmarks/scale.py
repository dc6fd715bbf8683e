"""Time per pixel and peak memory of `segment` on a huge image, against an ordinary one."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import click
import numpy as np
import tifffile

import keras_w3
from keras_w3.settings import EXTRA_OUTPUTS
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.records import hardware, markdown_table, publish
from tools.draw_cells import draw_field

PATCH, PATCHES, CELLS_PER_PATCH = 256, 24, 32
SMALL = 2048
SMALL_REPEATS = 3


def write_mosaic(path: Path, side: int) -> None:
    """Drawn fields, turned and shuffled, and shifted so that cells lie across the tiles' seams."""
    rng = np.random.default_rng(0)
    fields = [draw_field(rng, (PATCH, PATCH), CELLS_PER_PATCH)[0] for _ in range(PATCHES)]
    turned = np.array([np.rot90(field, turns) for field in fields for turns in range(4)])
    grid = turned[rng.integers(len(turned), size=(side // PATCH,) * 2)]
    image = np.roll(grid.swapaxes(1, 2).reshape(side, side), (101, 83), (0, 1))
    tifffile.imwrite(path, image, imagej=True, resolution=(2, 2), metadata={"unit": "um"})


def measure(small: Path, large: Path, extras: frozenset[str]) -> dict[str, Any]:
    """In a process of its own, so that the peak of memory is that of this work."""
    configure_tensorflow()
    model = keras_w3.load()

    def segment(image: Path) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as output:
            started = time.perf_counter()
            summary = keras_w3.segment(image, output, model, save=extras)
            if summary.failures:
                raise RuntimeError(summary.failures)
            return time.perf_counter() - started, sum(summary.cells.values())

    segment(small)
    before = [segment(small) for _ in range(SMALL_REPEATS)]
    seconds, cells = segment(large)
    after = [segment(small) for _ in range(SMALL_REPEATS)]
    return {
        "cells": cells,
        "seconds": seconds,
        "small_seconds": float(np.median([each for each, _ in before + after])),
        "peak_gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@click.command()
@click.option("--side", default=16_384, help=f"Of the large image, a multiple of {PATCH}.")
@click.option(
    "--save", "choices", multiple=True, default=["overlay,table", ",".join(EXTRA_OUTPUTS)]
)
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(side: int, choices: list[str], docs: bool) -> None:
    """Needs Linux, and 5 GB of temporary space."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.tif"), Path(folder, "large.tif")
        in_new_process(write_mosaic, small, SMALL)
        in_new_process(write_mosaic, large, side)
        for save in choices:
            run = in_new_process(measure, small, large, frozenset(save.split(",")))
            rates = [run["small_seconds"] / SMALL**2 * 1e6, run["seconds"] / side**2 * 1e6]
            figures = [f"{rates[1] / rates[0]:.2f}", f"{run['peak_gib']:.2f}"]
            rows.append([save.replace(",", ", "), f"{run['cells']:,}", *rates, *figures])
    per_size = [f"s per megapixel at {each:,}²" for each in (SMALL, side)]
    table = markdown_table(["Saved", "Cells", *per_size, "Ratio", "Peak, GiB"], rows)
    print(table)
    if docs:
        publish("scale", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()
