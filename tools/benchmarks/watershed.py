"""The paper's watershed in the graph against scikit-image's: agreement, and time at 1024²."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

import keras_w3
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.listing import find_images
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.records import hardware, markdown_table, publish

SIDE = 1024
REPEATS = 9


def reference_watershed(
    probabilities: np.ndarray, tau0: float, tau1: float, band_only: bool = False
) -> np.ndarray:
    """The paper's WT by SciPy and scikit-image. `band_only` floods just the undecided pixels."""
    background, cell, touching = np.moveaxis(probabilities, -1, 0)
    markers, cells = ndimage.label(cell >= np.float32(tau1))
    markers[(background >= np.float32(tau0)) & (markers == 0)] = cells + 1
    band = ndimage.binary_dilation(markers == 0) if band_only else None
    labels = np.maximum(watershed(touching - cell, markers, mask=band), markers)
    return np.where(labels > cells, 0, labels)


def mosaic(maps: list[np.ndarray]) -> np.ndarray:
    """Fill a square with a corner of each map, the most crowded first."""
    tile = min(SIDE // 4, *(min(each.shape[:2]) for each in maps))
    corners = sorted((each[:tile, :tile] for each in maps), key=lambda each: each[..., 0].sum())
    count = -(-SIDE // tile)
    tiles = [corners[index % len(corners)] for index in range(count**2)]
    rows = [np.hstack(tiles[start : start + count]) for start in range(0, count**2, count)]
    return np.ascontiguousarray(np.vstack(rows)[:SIDE, :SIDE])


def median_seconds(contenders: list[Callable[[], object]]) -> list[float]:
    """Take turns, so that a busy moment costs all alike."""
    seconds = np.zeros((REPEATS, len(contenders)))
    for repeat, index in np.ndindex(seconds.shape):
        started = time.perf_counter()
        contenders[index]()
        seconds[repeat, index] = time.perf_counter() - started
    return np.median(seconds, axis=0).tolist()


@click.command()
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("-m", "--model", type=click.Path(exists=True, path_type=Path))
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(images: Path, model: Path | None, docs: bool) -> None:
    """Compare on a model's probabilities for IMAGES, at the paper's thresholds and tuned ones."""
    configure_tensorflow()
    import tensorflow as tf

    loaded = keras_w3.load(model)
    signature = tf.saved_model.load(str(loaded.path)).signatures["postprocess_watershed"]

    def in_graph(probabilities: np.ndarray, tau0: float, tau1: float) -> np.ndarray:
        return signature(probabilities=probabilities[None], tau0=[tau0], tau1=[tau1])["labels"][0]

    paths = find_images([images]).images
    maps = [loaded.predict(read_image(path).pixels).probabilities for path in paths]
    square, tuned = mosaic(maps), loaded.record.thresholds["paper_watershed"]
    rows = []
    for taus in ((0.8, 0.8), (tuned["tau0"], tuned["tau1"])):
        same = [
            np.equal(in_graph(z, *taus), reference_watershed(z, *taus)) for z in [*maps, square]
        ]
        agreement = np.concatenate([each.ravel() for each in same]).mean()
        on_band = partial(reference_watershed, band_only=True)
        contenders: list[Callable] = [in_graph, on_band, reference_watershed]
        seconds = median_seconds([partial(each, square, *taus) for each in contenders])
        shares = [f"{share:.4%}" for share in (agreement, min(each.mean() for each in same))]
        rows.append([str(taus), *shares, int(np.max(in_graph(square, *taus))), *seconds])
    header = ["τ0, τ1", "Pixels alike", "In the worst image", "Cells at 1024²", "Graph, s"]
    table = markdown_table([*header, "scikit-image on the band, s", "scikit-image, s"], rows)
    print(table)
    if docs:
        publish("watershed", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()
