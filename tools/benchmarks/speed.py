"""Time from image to labels, warm: the shipped model, and the peers that `compare` trained."""

import multiprocessing
import os
import subprocess
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, product
from pathlib import Path

import click
import numpy as np
import tifffile

import keras_w3
from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.pairing import find_training_pairs
from keras_w3.startup import configure_tensorflow, import_tensorflow
from tools.benchmarks.compare import REQUIREMENTS, peer_python, work_folder
from tools.benchmarks.records import ROOT, hardware, markdown_table, publish
from tools.peers.job import time_call

# Peers run as they install. Our start-up turns oneDNN on, which can cripple StarDist's prediction.
PEER_ENVIRONMENT = dict(os.environ)
TURNS = 7
LONG_SECONDS = 60
FILES, FILE_SIDE = 300, 512

Timer = Callable[[np.ndarray], tuple[float, int]]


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


@contextmanager
def peer_timer(tool: str, python: Path, trained: Path) -> Iterator[Timer]:
    """The peer waits in a process of its own between calls."""
    ours, theirs = multiprocessing.Pipe()
    script = ["-m", "tools.peers.time_peer", tool, str(trained.absolute()), str(theirs.fileno())]
    peer = subprocess.Popen(
        [python, *script], cwd=ROOT, env=PEER_ENVIRONMENT, pass_fds=[theirs.fileno()]
    )
    theirs.close()
    with peer, ours, tempfile.NamedTemporaryFile(suffix=".npy") as file:

        def timer(image: np.ndarray) -> tuple[float, int]:
            np.save(file.name, image)
            ours.send(file.name)
            return ours.recv()

        yield timer
        ours.send(None)


def race(ours: Timer, theirs: Timer, image: np.ndarray) -> list[str]:
    """Time the two in turns, since a machine's speed drifts. Return the cells of a table's row."""
    theirs(image[:256, :256])
    first = ours(image), theirs(image)
    # The first turn only warms up, unless it is so long that starting up is lost in it.
    if first[1][0] > LONG_SECONDS:
        turns = [(ours(image), first[1])]
    else:
        turns = [(ours(image), theirs(image)) for _ in range(TURNS)]
    seconds, cells = np.array(turns).T
    ratios = seconds[1] / seconds[0]
    times = (
        f"{np.median(each):.3g} ({found[0]:,.0f})"
        for each, found in zip(seconds, cells, strict=True)
    )
    spread = f" ({ratios.min():.1f} to {ratios.max():.1f})" if len(turns) > 1 else ""
    return [*times, f"{np.median(ratios):.1f}{spread}"]


def race_folder(model: keras_w3.Model, theirs: Timer, fields: dict[str, np.ndarray]) -> list[str]:
    """Time our whole folder run against the peer's labels alone, for as many images in memory."""
    images = [mirrored(each, FILE_SIDE) for each in fields.values()]
    with tempfile.TemporaryDirectory() as name:
        for number, image in zip(range(FILES), cycle(images), strict=False):
            tifffile.imwrite(Path(name, f"{number}.tif"), image.astype(np.uint16))
        ours = timeit.timeit(lambda: keras_w3.segment(name, Path(name, "out"), model), number=1)
    peer = FILES * np.mean([np.median([theirs(each)[0] for _ in range(TURNS)]) for each in images])
    return [f"{ours:.3g}", f"{peer:.3g}", f"{peer / ours:.1f}"]


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--side", "sides", multiple=True, type=int, default=[1024, 4096])
@click.option("--minutes", default=5.0, help="Of the peers' training.")
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the tables into docs/benchmarks.md.")
def main(data: Path, sides: list[int], minutes: float, results: Path, docs: bool) -> None:
    """DATA has test/, and its cells need no rescaling."""
    configure_tensorflow()
    import_tensorflow()
    from tools.benchmarks.stages import STAGES, time_stages

    model, fields = keras_w3.load(), sparse_and_crowded(data / "test")
    images = {
        f"{side}², {name}": mirrored(fields[name], side) for side, name in product(sides, fields)
    }
    totals, diameters = [], {"estimated": None, "given": model.record.cell_diameter}
    for tool in REQUIREMENTS:
        trained = work_folder(results, data, minutes, tool, 0)
        with peer_timer(tool, peer_python(tool, results), trained) as theirs:
            for (about, image), given in product(images.items(), diameters):
                ours = partial(time_call, partial(model.segment, diameter=diameters[given]))
                totals.append([tool, about, given, *race(ours, theirs, image)])
                print(totals[-1], flush=True)
            totals.append(
                [
                    tool,
                    f"{FILES} files of {FILE_SIDE}²",
                    "estimated",
                    *race_folder(model, theirs, fields),
                ]
            )
    parts = [[about, *time_stages(model, image)] for about, image in images.items()]
    header = ["Peer", "Image", "Diameter", "keras-w3", "The peer", "Times ours"]
    tables = [markdown_table(header, totals), markdown_table(["Image", *STAGES], parts)]
    text = "\n\n".join([*tables, f"Measured on {hardware()}."])
    print(text)
    if docs:
        publish("speed", text)


if __name__ == "__main__":
    main()
