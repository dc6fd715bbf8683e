"""The step that needs the data sets and TensorFlow: packing the images, and normalising scenes."""

import multiprocessing
import os
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_w3.graph.normalisation import measure_statistics, shared_contrast
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import TrainingSet
from keras_w3.samples.sample import Sample
from keras_w3.samples.split import split_as_in_format_1
from tools.shipped.batches import STATISTICS_FILE, write_scene
from tools.shipped.sources import REAL, write_fields

# These are the images that no round of training has seen, so the figures must never change.
HELD_OUT_PIXELS = {"dsb2018": 6e6, "dsb2018-extra": 2e6, "sbsst265": 3e6, "usiigaci": 6.5e6}
USUAL_HELD_OUT_PIXELS = 2e6


def split_real_sets(data: Path) -> dict[str, tuple[list[Sample], list[Sample]]]:
    """Return each set's training and held-out part, with their images as they are stored."""
    rng, parts = np.random.default_rng(0), {}
    for name in REAL:
        samples = raw_samples(data / name / "train")
        parts[name] = split_as_in_format_1(
            rng, samples, HELD_OUT_PIXELS.get(name, USUAL_HELD_OUT_PIXELS)
        )
    return parts


def raw_samples(folder: Path, channel: str | None = None) -> list[Sample]:
    samples = []
    for each in TrainingSet.given("data", folder, None).read(ReadOptions(channel)):
        image, labels = np.atleast_3d(each.plane.pixels), each.annotation.labels
        image = image[..., :1] if (image == image[..., :1]).all() else image
        samples.append(Sample(each.name, image, labels, np.zeros(labels.shape, bool)))
    return samples


def prepare(
    data: Path, work: Path, seed: int, scenes: int, jpeg_quality: int | None = None
) -> None:
    """Write all that `train` needs into `work`. It can draw the folder of scenes again."""
    for name, (training, _) in split_real_sets(data).items():
        write_fields(
            work / f"{name}.npz", [(each.image, each.labels) for each in training], jpeg_quality
        )
    # Each process is to take one core, and TensorFlow does not survive a fork.
    os.environ |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
    with multiprocessing.get_context("spawn").Pool() as pool:
        table = pool.map(
            partial(write_scene, work, seed, statistics=measure_scene), range(scenes), 20
        )
    np.savez(work / STATISTICS_FILE, seed=seed, statistics=table)


def measure_scene(image: np.ndarray) -> np.ndarray:
    statistics = shared_contrast(measure_statistics(tf.constant(image, tf.float32))).numpy()
    return np.append(np.broadcast_to(statistics[:, 0], 3), statistics[0, 1])
