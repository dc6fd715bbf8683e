"""Time from image to labels, warm: the shipped model, and the peers of `tools.compare`."""

import json
import os
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import click
import numpy as np

import keras_w3
from keras_w3.io.masks import read_labels
from keras_w3.io.pairing import find_training_pairs
from keras_w3.io.pixels import read_image
from keras_w3.startup import start_tensorflow
from tools.compare import REQUIREMENTS, peer_python, work_folder
from tools.peers.job import time_warm
from tools.records import ROOT, hardware, markdown_table, publish

# Peers run as they install. Our start-up turns oneDNN on, which can cripple StarDist's prediction.
PEER_ENVIRONMENT = dict(os.environ)


def sparse_and_crowded(folder: Path) -> dict[str, np.ndarray]:
    """The images at the first and the ninth decile of cells per pixel."""

    def density(pair: tuple[Path, Path]) -> float:
        labels = read_labels(pair[1])
        return len(np.unique(labels)) / labels.size

    paths = [image for image, _ in sorted(find_training_pairs(folder), key=density)]
    chosen = {"sparse": paths[len(paths) // 10], "crowded": paths[9 * len(paths) // 10]}
    return {name: np.atleast_3d(read_image(path).pixels).mean(-1) for name, path in chosen.items()}


def mirrored(image: np.ndarray, side: int) -> np.ndarray:
    filled = np.pad(image, [(0, max(side - size, 0)) for size in image.shape], "symmetric")
    return filled[:side, :side].astype(np.float32)


def time_peer(tool: str, python: Path, trained: Path, image: np.ndarray) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as exchange:
        np.save(Path(exchange, "image.npy"), image)
        script = ["-m", "tools.peers.time_peer", tool, str(trained.absolute()), exchange]
        subprocess.run([python, *script], cwd=ROOT, env=PEER_ENVIRONMENT, check=True)
        seconds, cells = json.loads(Path(exchange, "timing.json").read_text())
    return seconds, cells


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--side", "sides", multiple=True, type=int, default=[1024, 4096])
@click.option("--minutes", default=5.0, help="Of the peers' training.")
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the tables into docs/benchmarks.md.")
def main(data: Path, sides: list[int], minutes: float, results: Path, docs: bool) -> None:
    """DATA has test/, and its cells need no rescaling."""
    start_tensorflow()
    from tools.stages import STAGES, matrix_rate, time_stages

    model, fields = keras_w3.load(), sparse_and_crowded(data / "test")
    pythons = {tool: peer_python(tool, results) for tool in REQUIREMENTS}
    totals, parts = [], []
    for side, field in product(sides, fields):
        image, about = mirrored(fields[field], side), [f"{side}², {field}"]
        ours, cells = time_warm(model.segment, image)
        seconds, rate = time_stages(model, image)
        parts.append([*about, *seconds, round(rate), round(matrix_rate())])
        row = [*about, f"{ours:.3f} ({cells:,})"]
        for tool, python in pythons.items():
            trained = work_folder(results, data, minutes, tool, 0)
            theirs, cells = time_peer(tool, python, trained, image)
            row += [f"{theirs:.2f} ({cells:,})", f"{theirs / ours:.1f}"]
        totals.append(row)
        print(row, parts[-1])
    header = ["Image", "keras-w3", "StarDist", "Times ours", "Cellpose", "Times ours"]
    rates = ["Network, GFLOP/s", "Matrix product, GFLOP/s"]
    tables = [markdown_table(header, totals), markdown_table(["Image", *STAGES, *rates], parts)]
    text = "\n\n".join([*tables, f"Measured on {hardware()}."])
    print(text)
    if docs:
        publish("speed", text)


if __name__ == "__main__":
    main()
