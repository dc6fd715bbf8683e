from itertools import repeat

import keras
import numpy as np
import pytest

from keras_w3.network.conversion import fold_batch_norm
from keras_w3.network.loss import DepthLoss
from keras_w3.network.unet import build_unet, size_multiple
from tools.shipped.distil import DISTILLED_FILE, distil, distilled_so_far, imitation_loss, lessons
from tools.shipped.factoring import factor, with_batch_norm


@pytest.fixture(scope="module")
def images():
    return np.random.default_rng(0).normal(size=(8, 48, 48, 1)).astype(np.float32)


@pytest.fixture(scope="module")
def network():
    """Its 3×3 kernels are products of a column and a row, through 12 channels."""
    keras.utils.set_random_seed(0)
    rng, network = np.random.default_rng(1), build_unet(widths=(16, 32))
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.set_weights(
                rng.uniform(0.5, 1, (4, layer.gamma.shape[0])) * [[1], [1], [0.1], [1]]
            )
        elif getattr(layer, "kernel_size", None) == (3, 3):
            column, row = (rng.normal(size=(3, size, 12)) for size in layer.kernel.shape[2:])
            layer.kernel.assign(np.einsum("yir,xor->yxio", column, row) / 40)
    return network


@pytest.fixture(scope="module")
def factored(network, images):
    return factor(network, images)


def test_kernels_of_low_rank_are_factored_without_loss(network, factored, images):
    expected = network(images).numpy()
    assert np.abs(factored(images) - expected).max() < 0.02 * expected.std()
    assert factored.count_params() < 0.7 * network.count_params()
    assert size_multiple(factored) == size_multiple(network)


def test_the_few_channels_go_to_what_the_images_contain():
    """Only 4 of 48 input channels vary much, which the right 16 can carry."""
    keras.utils.set_random_seed(0)
    network = keras.Sequential(
        [keras.Input((None, None, 48)), keras.layers.Conv2D(16, 3, padding="same")]
    )
    network = keras.Model(network.inputs[0], network.outputs[0])
    inputs = np.random.default_rng(0).normal(size=(4, 32, 32, 48)).astype(np.float32)
    inputs[..., 4:] *= 0.1
    expected = network(inputs).numpy()
    assert np.std(factor(network, inputs)(inputs) - expected) < 0.3 * expected.std()


def test_batch_norm_comes_back_with_the_statistics_that_training_finds(network, factored, images):
    trainable, expected = with_batch_norm(factored, network, images), factored(images).numpy()
    assert np.allclose(fold_batch_norm(trainable)(images), expected, atol=1e-3)
    assert np.allclose(trainable(images, training=True), expected, atol=1e-3)
    assert np.std(trainable.layers[1].kernel) == pytest.approx(
        np.std(network.layers[1].kernel), 1e-4
    )


def test_the_teachers_own_logits_have_the_least_loss(rng):
    logits = rng.normal(size=(2, 8, 8, 4)).astype(np.float32)
    targets = np.concatenate([logits, np.ones_like(logits[..., :1])], axis=-1)
    least = imitation_loss(targets, logits)
    for nudge in [*np.eye(4, dtype=np.float32), *-np.eye(4, dtype=np.float32)]:
        assert imitation_loss(targets, logits + 0.1 * nudge) > least


def test_the_loss_follows_the_weight_map_and_asks_for_depth_in_cells_only():
    def growth(taught, weight, nudge):
        targets = np.array([[[[*taught, weight]]]], np.float32)
        logits = targets[..., :4]
        return float(
            imitation_loss(targets, logits + np.float32(nudge)) - imitation_loss(targets, logits)
        )

    doubt, cell, background = [0, 0, 0, 0], [0, 20, 0, 0], [20, 0, 0, 0]
    assert growth(doubt, 3, [1, 0, 0, 0]) == pytest.approx(3 * growth(doubt, 1, [1, 0, 0, 0]), 1e-4)
    assert growth(cell, 0, [0, 0, 0, 2]) == pytest.approx(
        DepthLoss.WEIGHT * np.log(np.cosh(1)), 1e-4
    )
    assert growth(background, 1, [0, 0, 0, 2]) == pytest.approx(0, abs=1e-4)


def test_crops_are_turned_every_way_after_the_teacher_saw_them():
    image = np.tile(np.arange(4, dtype=np.float32).reshape(2, 2, 1), (32, 1, 1, 1))
    # It sums each pixel with those to its right and below.
    teacher = keras.Sequential(
        [keras.layers.Conv2D(4, 2, padding="same", kernel_initializer="ones")]
    )
    turned = list(lessons(iter([{"image": image, "weights": 10 + image[..., 0]}] * 12), teacher))
    assert len({images.tobytes() for images, _ in turned}) == 8
    for images, targets in turned:
        assert (targets[..., :4] == np.array([6, 4, 5, 3])[images.astype(int)]).all()
        assert (targets[..., 4:] == 10 + images).all()


def test_a_longer_distillation_carries_on_from_a_shorter(network, images, tmp_path, monkeypatch):
    batch = {"image": np.tile(images[:, :16, :16], (2, 1, 1, 1)), "weights": np.ones((16, 16, 16))}
    monkeypatch.setattr("tools.shipped.distil.read_fields", lambda _: None)
    monkeypatch.setattr("tools.shipped.distil.mixed_batches", lambda *_: repeat(batch))
    network.save(tmp_path / "network.keras")

    def outputs_after(steps):
        distil(tmp_path, steps, "float32")
        return keras.saving.load_model(tmp_path / DISTILLED_FILE)(batch["image"]).numpy()

    shorter = outputs_after(2)
    monkeypatch.delattr("tools.shipped.distil.factor")
    longer = outputs_after(3)
    assert 0 < np.std(longer - shorter) < 0.1 * shorter.std()
    assert np.array_equal(outputs_after(1), longer)
    assert distilled_so_far(tmp_path)["distilling_steps"] == 3
