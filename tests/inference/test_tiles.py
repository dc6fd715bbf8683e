import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from keras_w3 import evaluate
from keras_w3.inference.tiles import Stitcher, cut_tiles
from tools.draw_cells import draw_field


@pytest.fixture(scope="module")
def crowd():
    return draw_field(np.random.default_rng(7), (403, 457), cells=130)[0]


@given(st.integers(1, 300), st.integers(1, 300), st.integers(32, 200))
def test_the_cores_cover_each_pixel_once(height, width, side):
    covered = np.zeros((height, width), int)
    for tile in cut_tiles(covered.shape, side, margin=20):
        assert covered[tile.window][tile.within(tile.core)].size
        covered[tile.window][tile.within(tile.core)] += 1
    assert (covered == 1).all()


@given(st.integers(0, 1000), st.floats(0.5, 4))
def test_stitched_components_are_the_whole_images_however_long(seed, smoothing):
    mask = (
        ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 130)), smoothing) > 0
    )
    stitcher = Stitcher(mask.shape)
    for tile in cut_tiles(mask.shape, 32, margin=16):
        labels, count = ndimage.label(mask[tile.window])
        stitcher.add(tile, labels, np.full(count, 0.5))
    labels, scores = stitcher.finish()
    expected, count = ndimage.label(mask)
    assert evaluate(labels, expected)["pq"] == 1
    assert labels.max() == count and scores == pytest.approx([0.5] * count)


@pytest.mark.parametrize(
    "options",
    [{}, {"diameter": 27}, {"diameter": 17}, {"flips": True}, {"method": "threshold"}],
    ids=str,
)
def test_tiled_equals_whole(model, crowd, options):
    whole, tiled = (
        model.predict(crowd, tile=tile, precision="float32", **options) for tile in (None, 160)
    )
    assert whole.labels.max() == tiled.labels.max() > 100
    assert evaluate(tiled.labels, whole.labels)["pq"] >= 0.999
    assert np.abs(tiled.probabilities - whole.probabilities).max() < 0.01
    assert np.sort(tiled.confidence) == pytest.approx(np.sort(whole.confidence), abs=0.02)


@pytest.mark.parametrize(("options", "least"), [({}, 0.999), ({"diameter": 27}, 0.97)], ids=str)
def test_in_8_bits_tiles_differ_only_by_rounding(shipped, crowd, options, least):
    whole, tiled = (shipped.segment(crowd, tile=tile, **options) for tile in (None, 160))
    assert evaluate(tiled, whole)["pq"] >= least


def test_a_tile_of_noise_or_padding_is_judged_with_the_whole_image(model, field, rng):
    image = 100 + rng.poisson(30, (400, 700)).astype(np.uint16)
    image[:150, :170], image[:, -90:] = field[0], 0
    whole = model.segment(image)
    assert whole.max() == field[1].max()
    assert evaluate(model.segment(image, tile=200), whole)["pq"] >= 0.999


@pytest.mark.parametrize("shape", [(1, 300), (300, 3), (33, 33)])
def test_narrow_images_can_be_tiled(model, crowd, shape):
    image = crowd[: shape[0], : shape[1]]
    assert evaluate(model.segment(image, tile=32), model.segment(image))["pq"] >= 0.999
