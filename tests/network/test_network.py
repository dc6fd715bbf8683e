import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from keras_w3 import Settings, WeightedCrossEntropy
from keras_w3.network.conversion import fold_batch_norm, with_precision
from keras_w3.network.loss import lovasz_softmax
from keras_w3.network.optimiser import ConvolutionMuon, orthogonalise
from keras_w3.network.unet import DepthToSpace, build_unet
from keras_w3.training.start import first_checkpoint
from tests.support.grids import grid


@pytest.fixture
def batch(rng):
    logits = rng.normal(0, 30, (2, 5, 6, 3)).astype(np.float32)
    return logits, rng.integers(-1, 3, (2, 5, 6), np.int32), rng.random((2, 5, 6), np.float32)


def expected_loss(logits, classes, weights):
    picked = np.take_along_axis(log_softmax(logits, -1), classes.clip(0)[..., None], -1)[..., 0]
    return -(weights * picked * (classes >= 0)).mean()


def test_the_loss_is_eq_2_and_skips_unannotated_pixels(batch):
    layer = WeightedCrossEntropy()
    assert np.array_equal(layer(*batch), batch[0])
    assert float(layer.losses[0]) == pytest.approx(expected_loss(*batch), rel=1e-5)


def test_the_loss_layer_survives_saving(batch, tmp_path):
    inputs = [keras.Input(array.shape[1:], dtype=array.dtype.name) for array in batch]
    keras.Model(inputs, WeightedCrossEntropy()(*inputs)).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    model(list(batch))
    assert float(model.losses[0]) == pytest.approx(expected_loss(*batch), rel=1e-5)


def test_depth_to_space_equals_tensorflows(rng):
    features = rng.random((2, 3, 5, 16), np.float32)
    assert np.array_equal(DepthToSpace()(features), tf.nn.depth_to_space(features, 2))


def test_folding_batch_norm_keeps_the_output(rng):
    network = build_unet()
    for variable in network.weights:
        if variable.ndim == 1:
            variable.assign(rng.uniform(0.5, 1.5, variable.shape))
    image = rng.random((1, 32, 48, 1), np.float32)
    folded = fold_batch_norm(with_precision(network, "mixed_float16"))
    assert not any(isinstance(layer, keras.layers.BatchNormalization) for layer in folded.layers)
    assert {layer.compute_dtype for layer in folded.layers} == {"float32"}
    assert np.allclose(folded(image), network(image), atol=1e-4)


def test_lovasz_on_certain_predictions_is_one_minus_iou():
    predicted, classes = grid("1112.2.22")[None], grid("11.22..??")[None]
    logits = 50 * np.eye(3, dtype=np.float32)[predicted]
    assert float(lovasz_softmax(logits, classes)) == pytest.approx((1 / 3 + 2 / 3) / 2)


def test_orthogonalise_evens_out_singular_values_and_keeps_directions(rng):
    left, _, right = np.linalg.svd(rng.normal(size=(90, 30)), full_matrices=False)
    result = orthogonalise((left * np.geomspace(1e-3, 1e-5, 30) @ right).astype(np.float32))
    in_same_basis = left.T @ result @ right.T
    assert np.abs(in_same_basis - np.eye(30)).max() < 0.35
    assert not np.asarray(orthogonalise(np.zeros((9, 3), np.float32))).any()


def test_the_papers_recipe():
    checkpoint, network = first_checkpoint(Settings(recipe="paper"), "scratch")
    assert (network.count_params() // 10**6, network.output_shape[-1]) == (31, 3)
    settings = Settings(**checkpoint.state.settings)
    assert (settings.learning_rate, settings.batch_size, settings.tempered) == (1e-4, 1, False)
    assert Settings(recipe="paper", batch_size=2).batch_size == 2


def test_muon_takes_orthogonal_nesterov_steps_and_leaves_thin_kernels_to_adam(rng):
    shapes = [(3, 3, 24, 32), (3, 3, 1, 32)]
    starts = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    inner, thin, by_adam = (keras.Variable(each) for each in (*starts, starts[1]))
    muon = ConvolutionMuon(kernel_decay=0.5, learning_rate=0.01)
    adam, expected, momentum = keras.optimizers.Adam(0.01), starts[0], 0
    for _ in range(3):
        gradients = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
        muon.apply(list(map(tf.constant, gradients)), [inner, thin])
        adam.apply([tf.constant(gradients[1])], [by_adam])
        momentum = 0.9 * momentum + gradients[0]
        direction = np.asarray(orthogonalise((gradients[0] + 0.9 * momentum).reshape(-1, 32)))
        update = 0.2 * np.sqrt(3 * 3 * 24) * direction.reshape(shapes[0])
        assert np.sqrt(np.mean(update**2)) == pytest.approx(0.2, rel=0.3)
        expected = expected - 0.01 * (update + 0.5 * expected)
    assert np.allclose(inner, expected, atol=1e-5) and np.allclose(thin, by_adam)
