"""What `segment --flips` gains, with the models that `tools.benchmarks.compare` trained."""

from pathlib import Path

import click

import keras_w3
from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.pairing import find_training_pairs
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.compare import work_folder
from tools.benchmarks.records import markdown_table, publish


@click.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--minutes", default=5.0, help="Of the runs whose models are scored.")
@click.option("--results", type=click.Path(path_type=Path), default="benchmark_results")
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(sets: list[Path], minutes: float, results: Path, docs: bool) -> None:
    """Score the models of seed 0 on test/ in each of SETS."""
    configure_tensorflow()
    rows = []
    for data in sets:
        model = keras_w3.load(work_folder(results, data, minutes, "keras-w3", 0) / "model")
        pairs = find_training_pairs(data / "test")
        images = [read_image(image).pixels for image, _ in pairs]
        truths = [read_labels(mask) for _, mask in pairs]
        row: list[object] = [data.resolve().name]
        for flips in (False, True):
            scores = keras_w3.evaluate([model.segment(x, flips=flips) for x in images], truths)
            row += [scores["ap50"], scores["pq"]]
        rows.append(row)
    table = markdown_table(["Set", "AP50", "PQ", "AP50 with flips", "PQ with flips"], rows)
    print(table)
    if docs:
        publish("flips", table)


if __name__ == "__main__":
    main()
