"""The shipped SavedModel, as a server sees it."""

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from keras_w3 import InputError, evaluate
from keras_w3.settings import METHODS
from tools.benchmarks.watershed import reference_watershed


def batch(*images):
    return np.stack(images)[..., None].astype(np.float32)


def test_every_rule_finds_the_cells_as_python_does(model, signatures, field):
    image, truth = field
    for method in METHODS:
        labels = signatures[method](image=batch(image))["labels"].numpy()[0]
        assert np.array_equal(labels, model.segment(image, method, precision="float32"))
        assert labels.dtype == np.int32 and len(np.unique(labels)) == labels.max() + 1
        assert evaluate(labels, truth)["pq"] > 0.7


def test_flips_make_the_result_turn_with_the_image(model, field):
    image, truth = (array[:144, :160] for array in field)

    def unevenness(flips):
        upright, turned = (model.predict(each, flips=flips) for each in (image, np.rot90(image)))
        assert evaluate(upright.labels, truth)["pq"] > 0.7
        return np.abs(np.rot90(upright.probabilities) - turned.probabilities).mean()

    assert unevenness(flips=True) < unevenness(flips=False) / 5


def test_images_in_a_batch_do_not_affect_each_other(model, signatures, field):
    images = [field[0], np.zeros_like(field[0]), 9.0 * field[0][::-1]]
    labels = signatures["serving_default"](image=batch(*images))["labels"]
    assert np.array_equal(labels, [model.segment(image, precision="float32") for image in images])


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (2, 1), (129, 127)])
def test_any_size(model, field, shape):
    image = np.tile(field[0], (1, 2))[: shape[0], : shape[1]]
    assert all(model.segment(image, method).shape == shape for method in METHODS)


def test_the_diameter_rescales(model, signatures, field):
    image, truth = ndimage.zoom(field[0], 5, order=1), ndimage.zoom(field[1], 5, order=0)
    labels = model.segment(image, diameter=5 * model.record.cell_diameter, precision="float32")
    assert evaluate(labels, truth)["pq"] > 0.75
    served = signatures["scaled"](image=batch(image), scale=[model.record.scale / 5])["labels"]
    assert np.array_equal(served[0], labels)


def test_two_channels_are_refused(model, signatures):
    with pytest.raises(tf.errors.InvalidArgumentError, match="takes 1 channel"):
        signatures["serving_default"](image=np.ones((1, 9, 9, 2), np.float32))
    with pytest.raises(InputError, match=r"shape \(2, 9, 9\)"):
        model.segment(np.ones((2, 9, 9)))


def test_the_papers_rules_equal_scipy_and_scikit_image(signatures, field):
    z = signatures["probabilities"](image=batch(field[0], field[0]))["probabilities"].numpy()
    assert np.allclose(z.sum(axis=-1), 1, atol=1e-5)
    low, high = [0.8, 0.4], [0.8, 0.95]
    flooded = signatures["postprocess_watershed"](probabilities=z, tau0=low, tau1=high)["labels"]
    for labels, arguments in zip(flooded.numpy(), zip(z, low, high, strict=True), strict=True):
        assert labels.any() and (labels == reference_watershed(*arguments)).mean() >= 0.999

    gammas = {"gamma1": [0.5, 0.9], "gamma2": [0.3, 0.1]}
    labels = signatures["postprocess_threshold"](probabilities=z, **gammas)["labels"].numpy()[1]
    touching = z[1, ..., 2] >= 0.1
    cells = ndimage.label((z[1, ..., 1] >= 0.9) & ~touching)[0]
    assert touching.any() and labels[touching].all()
    assert np.array_equal(labels[~touching], cells[~touching])


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("bits", [8, 16])
def test_png_in_and_out(model, signatures, field, bits, channels):
    # The 16-bit image is so dim that its high byte alone is blank.
    image = (field[0] // 5).astype(f"uint{bits}")
    data = imagecodecs.png_encode(np.dstack([image] * channels))
    reply = signatures["png"](image_bytes=[bytes(data)])["labels_bytes"].numpy()[0]
    assert np.array_equal(imagecodecs.png_decode(reply), model.segment(image, precision="float32"))
