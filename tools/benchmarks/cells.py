"""Whether confidence ranks right cells above wrong ones, and tiles give the whole image's cells."""

from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.stats import mannwhitneyu

import keras_w3
from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.pairing import find_training_pairs
from keras_w3.labels.overlap import find_overlaps
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.records import markdown_table, publish

# Far below the default, so that these small images have many seams.
TILE = 128
SHIPPED = "shipped"


def is_right(predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    overlaps = find_overlaps(predicted, truth)
    return np.isin(np.arange(predicted.max()), overlaps.predicted[overlaps.iou > 0.5])


def measure(model: Any, test: Path) -> list[object]:
    confidence, right, whole, tiled = [], [], [], []
    for image_path, mask_path in find_training_pairs(test):
        image = read_image(image_path).pixels
        prediction = model.predict(image)
        confidence.append(prediction.confidence)
        right.append(is_right(prediction.labels, read_labels(mask_path)))
        whole.append(prediction.labels)
        tiled.append(model.segment(image, tile=round(TILE / model.record.scale)))
    scores, matched = np.concatenate(confidence), np.concatenate(right)
    wins = mannwhitneyu(scores[matched], scores[~matched]).statistic
    auroc = float(wins / matched.sum() / (~matched).sum())
    agreement = keras_w3.evaluate(tiled, whole)["pq"]
    return [len(scores), float(matched.mean()), float(scores.mean()), auroc, f"{agreement:.4f}"]


@click.command()
@click.option(
    "--case",
    "cases",
    multiple=True,
    required=True,
    type=(click.Path(exists=True, path_type=Path), str),
    metavar="SET MODEL",
    help=f'A folder with test/, and a model folder or "{SHIPPED}".',
)
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(cases: list[tuple[Path, str]], docs: bool) -> None:
    configure_tensorflow()
    rows = []
    for data, name in cases:
        model = keras_w3.load(None if name == SHIPPED else name)
        kind = SHIPPED if name == SHIPPED else "trained on the set"
        rows.append([data.name, kind, *measure(model, data / "test")])
    header = [
        "Set",
        "Model",
        "Cells",
        "Right",
        "Mean confidence",
        "AUROC",
        "Tiled against whole, PQ",
    ]
    table = markdown_table(header, rows)
    print(table)
    if docs:
        publish("cells", table)


if __name__ == "__main__":
    main()
