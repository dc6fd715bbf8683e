"""The share of training time that augmentation and weight maps cost."""

import time
from pathlib import Path
from typing import Any

import click
import numpy as np

from keras_w3.settings import Settings
from keras_w3.startup import configure_tensorflow
from tools.benchmarks.records import hardware, markdown_table, publish

ROUNDS = 3


def seconds_per_step(data: Path) -> tuple[float, float]:
    """Return the time of a step fed by the pipeline, and of one fed the same batch each time."""
    import tensorflow as tf

    from keras_w3.network.conversion import with_precision
    from keras_w3.network.storage import load_network
    from keras_w3.network.trainer import compile_trainer
    from keras_w3.samples.sample import load_samples
    from keras_w3.training.device import choose_device
    from keras_w3.training.pipeline import CROPS_PER_GROUP, make_dataset
    from keras_w3.training.preparation import prepare_data

    settings = Settings()
    samples = prepare_data(load_samples(data), None, settings.seed).training
    images, labels, unchecked = zip(
        *((s.image, s.labels, s.unchecked) for s in samples), strict=True
    )
    batches = iter(make_dataset(images, labels, settings, unchecked=unchecked))
    repeats = iter(tf.data.Dataset.from_tensors(next(batches)).repeat())
    network = with_precision(load_network(None), choose_device(settings.precision).precision)
    step = tf.function(compile_trainer(network, settings).train_step)
    # The pipeline works in groups, so a whole number of them is timed.
    steps = CROPS_PER_GROUP // settings.batch_size

    def timed(source: Any) -> float:
        started = time.perf_counter()
        for _ in range(steps):
            float(step(next(source))["loss"])
        return (time.perf_counter() - started) / steps

    # Untimed turns come first, so that no work done ahead is counted to the wrong side.
    timed(repeats)
    alone = [timed(repeats) for _ in range(ROUNDS // 2 + 1)]
    timed(batches)
    fed = [timed(batches) for _ in range(ROUNDS)]
    timed(repeats)
    alone += [timed(repeats) for _ in range(ROUNDS // 2)]
    return float(np.mean(fed)), float(np.mean(alone))


@click.command()
@click.argument("sets", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--docs", is_flag=True, help="Write the table into docs/benchmarks.md.")
def main(sets: list[Path], docs: bool) -> None:
    """Time default training steps on the train/ folder of each of SETS."""
    configure_tensorflow()
    rows = []
    for data in sets:
        fed, alone = seconds_per_step(data / "train")
        rows.append([data.name, round(1000 * fed), round(1000 * alone), f"{1 - alone / fed:.0%}"])
    table = markdown_table(["Set", "Step, ms", "Step on a stored batch, ms", "Input's share"], rows)
    print(table)
    if docs:
        publish("input", f"{table}\n\nMeasured on {hardware()}.")


if __name__ == "__main__":
    main()
