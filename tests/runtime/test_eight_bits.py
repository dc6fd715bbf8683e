"""The 8-bit copy against the float32 network, which is its oracle."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tifffile

import keras_w3
from keras_w3.exporting.quantisation import quantise
from keras_w3.graph.frozen import freeze
from keras_w3.graph.maps import predict_maps
from keras_w3.network import unet
from keras_w3.runtime.litert import EightBitConvolutions

NETWORKS = {
    "default": lambda: unet.build_unet(widths=(8, 16, 16)),
    "two channels": lambda: unet.build_unet(2, widths=(8, 16)),
    "classic": unet.build_classic_unet,
}


@pytest.mark.parametrize("kind", NETWORKS)
def test_every_network_gives_nearly_its_own_maps(kind, rng, monkeypatch):
    monkeypatch.setattr(unet, "CLASSIC_FILTERS", (8, 16, 16))
    network = NETWORKS[kind]()
    for layer in network.layers:
        if hasattr(layer, "kernel"):
            kernel, *bias = layer.get_weights()
            layer.set_weights([1.6 * kernel, *(rng.normal(0, 0.2, each.shape) for each in bias)])
    images = rng.uniform(-0.3, 1, (5, 64, 64, network.input_shape[-1] or 3)).astype(np.float32)
    rounded = freeze(network, EightBitConvolutions(quantise(network, images[1:])))
    for image in (images[0], images[0, :20, :50]):
        exact, found = (
            predict_maps(each, image, tf.constant(1.0)).numpy()
            for each in (freeze(network), rounded)
        )
        assert np.abs(found - exact).mean() < 0.15 * exact[..., :3].std((0, 1)).mean()


def test_the_default_is_8_bits_and_finds_the_cells_of_float32(model, field):
    rounded, exact = (model.predict(field[0], precision=each) for each in ("auto", "float32"))
    assert not np.array_equal(rounded.probabilities, exact.probabilities)
    assert keras_w3.evaluate(rounded.labels, exact.labels)["pq"] > 0.95
    assert rounded.estimated_diameter == pytest.approx(exact.estimated_diameter, rel=0.03)


def test_a_copy_that_lost_too_much_is_not_used(shipped, field, tmp_path):
    version = Path(shutil.copytree(shipped.path, tmp_path / "1"))
    replace(shipped.record, eight_bit_cost=0.006).write(version)
    exact = shipped.predict(field[0], precision="float32").probabilities
    assert np.array_equal(keras_w3.load(version).predict(field[0]).probabilities, exact)


def test_threads_can_share_a_model(shipped, field):
    images = [field[0][: 60 + 15 * index] for index in range(6)]
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(shipped.segment, images))
    assert all(map(np.array_equal, together, map(shipped.segment, images), strict=True))


def test_another_precision_is_another_result(run, shipped, field):
    tifffile.imwrite("a.tif", field[0])
    assert run("segment", "a.tif").exit_code == 0
    assert keras_w3.segment("a.tif", precision="float32").replaced == ["a"]
    exact = shipped.segment(field[0], precision="float32")
    assert np.array_equal(tifffile.imread("w3_results/a_w3_masks.tif"), exact)
