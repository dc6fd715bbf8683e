import keras
import numpy as np
import pytest

from keras_w3.network.conversion import fold_batch_norm
from keras_w3.network.unet import build_unet, size_multiple
from tools.shipped.distil import imitation_loss, lessons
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


def test_batch_norm_comes_back_with_the_statistics_that_training_finds(network, factored, images):
    trainable, expected = with_batch_norm(factored, network, images), factored(images).numpy()
    assert np.allclose(fold_batch_norm(trainable)(images), expected, atol=1e-3)
    assert np.allclose(trainable(images, training=True), expected, atol=1e-3)


def test_the_teachers_own_logits_have_the_least_loss(rng):
    logits = rng.normal(size=(2, 8, 8, 4)).astype(np.float32)
    targets = np.concatenate([logits, np.ones_like(logits[..., :1])], axis=-1)
    least = imitation_loss(targets, logits)
    for nudge in [*np.eye(4, dtype=np.float32), *-np.eye(4, dtype=np.float32)]:
        assert imitation_loss(targets, logits + 0.1 * nudge) > least


def test_targets_turn_with_their_images(rng):
    image = rng.normal(size=(32, 6, 6, 1)).astype(np.float32)
    teacher = keras.Sequential([keras.layers.Conv2D(4, 1, kernel_initializer="ones")])
    turned = list(lessons(iter([{"image": image, "weights": image[..., 0]}]), teacher))
    assert len(turned) == 4 and not np.array_equal(turned[0][0], turned[2][0])
    assert all(np.allclose(targets, images) for images, targets in turned)
