"""The time that each feature takes with the model loaded, on small and on large drawn images."""

import json
import tempfile
import timeit
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import tifffile
from click.testing import CliRunner

import keras_w3
from keras_w3.cli.main import main as command
from keras_w3.settings import EXTRA_OUTPUTS
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.records import hardware, markdown_table, publish
from tools.draw_cells import draw_field, write_fields

FIGURES = Path(__file__).with_name("features.json")
SIDES, DRAWN_SIDE, CELLS = (256, 2048), 256, 40
# Every run has this many pixels, in many small planes or in few large ones.
PIXELS = 2048**2


def write_inputs(side: int) -> list[np.ndarray]:
    """Fill the working directory with the same planes in each form, and return them."""
    rng = np.random.default_rng(0)
    drawn = [draw_field(rng, (DRAWN_SIDE,) * 2, CELLS) for _ in range(PIXELS // DRAWN_SIDE**2)]
    images = np.stack([image for image, _ in drawn])
    labels = np.stack([np.where(own, own + CELLS * at, 0) for at, (_, own) in enumerate(drawn)])
    across = (-1, side // DRAWN_SIDE, side // DRAWN_SIDE, DRAWN_SIDE, DRAWN_SIDE)
    images, labels = (
        each.reshape(across).swapaxes(2, 3).reshape(-1, side, side) for each in (images, labels)
    )
    write_fields(Path("grey"), list(zip(images, labels, strict=True)))
    for folder in ("colour", "stains"):
        Path(folder).mkdir()
    for number, image in enumerate(images):
        shown = (255.0 * image / image.max()).astype(np.uint8)
        tifffile.imwrite(f"colour/{number}.tif", np.dstack([shown // 4, shown, shown // 2]))
        tifffile.imwrite(f"stains/{number}.tif", np.stack([image, image]), imagej=True)
    for axis in "TZ":
        still = np.broadcast_to(images[0], images.shape)
        tifffile.imwrite(f"{axis}.tif", still, imagej=True, metadata={"axes": f"{axis}YX"})
    return list(images)


def features(model: keras_w3.Model, images: list[np.ndarray]) -> dict[str, Callable[[], Any]]:
    def folder(inputs: str = "grey/images", **options: Any) -> None:
        with tempfile.TemporaryDirectory() as output:
            if failures := keras_w3.segment(inputs, output, model, **options).failures:
                raise RuntimeError(failures)

    def run(*words: str) -> None:
        if (result := CliRunner().invoke(command, words, catch_exceptions=False)).exit_code:
            raise RuntimeError(result.output)

    return {
        "`Model.segment`": lambda: [model.segment(each) for each in images],
        "in float32": lambda: [model.segment(each, precision="float32") for each in images],
        "a folder, with default outputs": folder,
        **{f"`--save {kind}`": partial(folder, save=kind) for kind in ("none", *EXTRA_OUTPUTS)},
        "colour": partial(folder, "colour"),
        "`--nuclei`": partial(folder, "stains", channel=1, nuclei=2),
        "a movie": partial(folder, "T.tif"),
        "a Z stack": partial(folder, "Z.tif"),
        "`evaluate`": partial(keras_w3.evaluate, "grey/masks", "grey/masks"),
        "`inspect`": partial(run, "inspect", "grey"),
        "`suggest`": partial(run, "suggest", "grey"),
    }


@click.command()
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(docs: bool) -> None:
    configure_tensorflow()
    model, seconds = keras_w3.load(), dict[str, list[float]]()
    for precision in ("auto", "float32"):
        warm_up, _ = draw_field(np.random.default_rng(0), (DRAWN_SIDE,) * 2, CELLS)
        model.segment(warm_up, precision=precision)
    for side in SIDES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, feature in features(model, write_inputs(side)).items():
                seconds.setdefault(name, []).append(1e6 * timeit.timeit(feature, number=1) / PIXELS)
    header = ["Seconds per megapixel", *(f"Planes of {side}²" for side in SIDES)]
    print(table := markdown_table(header, ([name, *each] for name, each in seconds.items())))
    if docs:
        publish("features", f"{table}\n\nMeasured on {hardware()}.")
        FIGURES.write_text(json.dumps({"hardware": hardware(), **seconds}, indent=1) + "\n")


if __name__ == "__main__":
    main()
