"""Time from image to labels, warm, for the three models that `tools.compare` trained on a set."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

import keras_w3
from keras_w3.io.listing import find_images
from keras_w3.io.pixels import read_image
from keras_w3.startup import start_tensorflow
from tools.compare import REQUIREMENTS, peer_python, work_folder
from tools.peers.job import time_warm
from tools.records import ROOT, hardware, markdown_table, publish

SIDE = 1024
# Peers run as they install. Our start-up turns oneDNN on, which can cripple StarDist's prediction.
PEER_ENVIRONMENT = dict(os.environ)


def large_field(folder: Path) -> np.ndarray:
    """The largest image, mirrored at its edges until it fills the square."""
    images = (read_image(path).pixels for path in find_images([folder]))
    grey = np.atleast_3d(max(images, key=lambda image: image.shape[0] * image.shape[1])).mean(-1)
    filled = np.pad(grey, [(0, max(SIDE - size, 0)) for size in grey.shape], "symmetric")
    return filled[:SIDE, :SIDE].astype(np.float32)


def time_peer(tool: str, python: Path, trained: Path, image: np.ndarray) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as exchange:
        np.save(Path(exchange, "image.npy"), image)
        script = ["-m", "tools.peers.time_peer", tool, str(trained.absolute()), exchange]
        subprocess.run([python, *script], cwd=ROOT, env=PEER_ENVIRONMENT, check=True)
        seconds, cells = json.loads(Path(exchange, "timing.json").read_text())
    return seconds, cells


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--minutes", default=5.0, help="Of the runs whose models are timed.")
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(data: Path, minutes: float, results: Path, docs: bool) -> None:
    """DATA has test/, and its cells need no rescaling."""
    start_tensorflow()
    image = large_field(data / "test")
    model = keras_w3.load(work_folder(results, data, minutes, "keras-w3", 0) / "model")
    if model.record.scale != 1:
        raise click.BadParameter("keras-w3 would rescale these images, and the peers would not.")
    timings = {"keras-w3": time_warm(lambda: model.segment(image))}
    for tool in REQUIREMENTS:
        trained = work_folder(results, data, minutes, tool, 0)
        timings[tool] = time_peer(tool, peer_python(tool, results), trained, image)
    ours = timings["keras-w3"][0]
    rows = [[tool, cells, time, f"{time / ours:.1f}"] for tool, (time, cells) in timings.items()]
    table = markdown_table(["Tool", "Cells", "Seconds", "Times ours"], rows)
    print(table)
    if docs:
        publish("speed", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()
