"""The cases in which per-image percentiles go wrong, through the shipped model."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.segmentation import find_boundaries

from keras_w3 import evaluate, normalise
from tools.draw_cells import BACKGROUND_PHOTONS, CAMERA_OFFSET, draw_field

SHAPE = (300, 340)
RAMP = np.outer(np.hanning(SHAPE[0]), np.hanning(SHAPE[1]))
BLANKS = {
    "zeros": lambda rng: np.zeros(SHAPE, np.uint8),
    "constant": lambda rng: np.full(SHAPE, 4095, np.uint16),
    "nan": lambda rng: np.full(SHAPE, np.nan),
    "gaussian": lambda rng: rng.normal(100, 5, SHAPE),
    "uniform": lambda rng: rng.random(SHAPE),
    "coarse": lambda rng: rng.normal(100, 0.4, SHAPE).round(),
    "rare photons": lambda rng: rng.poisson(0.05, SHAPE),
    "vignetted": lambda rng: rng.poisson(200 + 100 * RAMP),
    "banded": lambda rng: rng.normal(100, 4, SHAPE) + rng.normal(0, 2, (SHAPE[0], 1)),
    "blurred": lambda rng: ndimage.gaussian_filter(rng.normal(100, 5, SHAPE), 1),
    "enlarged": lambda rng: rng.normal(100, 5, SHAPE).repeat(2, 0).repeat(2, 1),
    "hot pixels": lambda rng: np.where(rng.random(SHAPE) < 2e-4, 65535, rng.poisson(100, SHAPE)),
}


def assert_same_cells(found, expected, pq):
    result = evaluate(found, expected)
    assert result["tp"] > 0 and (result["fp"], result["fn"]) == (0, 0)
    assert result["pq"] >= pq


@pytest.mark.parametrize("kind", BLANKS)
def test_a_blank_field_has_no_cells(model, rng, kind):
    assert not model.segment(BLANKS[kind](rng)).any()


@pytest.mark.parametrize("noisy", [True, False])
def test_three_cells_in_a_large_field_are_those_of_a_tight_crop(model, rng, noisy):
    crop, labels = draw_field(rng, (96, 96), cells=3)
    crop, labels = np.pad(crop, 8, constant_values=130), np.pad(labels, 8)
    large = CAMERA_OFFSET + rng.poisson(BACKGROUND_PHOTONS, (2048, 2048))
    large = large if noisy else np.full_like(large, CAMERA_OFFSET + BACKGROUND_PHOTONS)
    window = np.s_[1001:1113, 503:615]
    large[window] = crop
    found = model.segment(large)
    assert found.max() == 3
    assert_same_cells(found[window], model.segment(crop), pq=0.93)
    assert_same_cells(found[window], labels, pq=0.8)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 16 + 2000,
        lambda image: image.astype(">u2"),
        lambda image: image.astype(np.int16) - 300,
        lambda image: image / 255,
        lambda image: image * 1e-25,
        lambda image: image * 1e25 - 3e26,
        lambda image: np.dstack([image] * 3),
        lambda image: np.dstack([image] * 3 + [np.full_like(image, 255)]),
    ],
)
def test_the_number_type_does_not_matter(model, field, convert):
    image = (field[0] / field[0].max() * 255).astype(np.uint8)
    assert_same_cells(model.segment(convert(image)), model.segment(image), pq=0.999)


@pytest.mark.parametrize("value", [65535, 1e30, np.nan, np.inf, -np.inf])
def test_bad_pixels_change_no_cell(model, field, rng, value):
    spoilt = field[0].astype(np.float32)
    spoilt.flat[[0, *rng.choice(spoilt.size, 20)]] = value
    assert_same_cells(model.segment(spoilt), model.segment(field[0]), pq=0.98)


def test_clumps_of_hot_pixels_change_no_cell(model, rng):
    image = draw_field(rng, (256, 256), cells=4)[0]
    spoilt = image.copy()
    for top, left in [(0, 0), (254, 100), *rng.integers(0, 254, (6, 2))]:
        spoilt[top : top + 2, left : left + 2] = 65535
    assert_same_cells(model.segment(spoilt), model.segment(image), pq=0.97)


@pytest.mark.parametrize("width", [1, 4, 32])
def test_zero_padding_beside_a_camera_offset_changes_no_cell(model, field, width):
    image = field[0] + 5000
    padded = model.segment(np.pad(image, (0, width)))
    assert_same_cells(padded, np.pad(model.segment(image), (0, width)), pq=0.96)


def test_a_mosaic_that_is_mostly_gap_has_the_cells_of_its_tile(model, rng):
    tile = CAMERA_OFFSET + rng.poisson(BACKGROUND_PHOTONS, (400, 400))
    tile[100:228, 100:228] = draw_field(rng, (128, 128), cells=4)[0]
    mosaic = np.pad(tile + 2000, (0, 400))
    assert_same_cells(model.segment(mosaic), np.pad(model.segment(tile), (0, 400)), pq=0.98)


def test_even_cells_on_a_background_of_zeros_are_no_mosaic(field):
    image = np.where(field[1] > 0, 200 + field[1], 0)
    assert normalise(image)[field[1] > 0].mean() > 0.8


def test_bright_debris_in_a_crowded_field_changes_no_cell(model):
    image = draw_field(np.random.default_rng(5), (256, 256), cells=70)[0]
    spoilt = image.copy()
    spoilt[:12, :12] = 30_000
    assert_same_cells(model.segment(spoilt)[60:], model.segment(image)[60:], pq=0.93)


def test_noise_free_and_wall_to_wall_cells_are_not_blank(rng):
    discs = 255 * (draw_field(rng, (128, 128), cells=5)[1] > 0)
    assert normalise(discs).max() == pytest.approx(1)
    waves = np.sin(np.arange(200) / 3)
    assert normalise(np.outer(waves, waves) + rng.normal(0, 0.05, (200, 200))).std() > 0.3


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_a_sheet_of_small_cells_with_thin_walls_is_not_blank(rng, noise):
    nearest = ndimage.distance_transform_edt(rng.random((200, 200)) > 0.01, return_indices=True)[1]
    walls = find_boundaries(nearest[0] * 200 + nearest[1])
    assert normalise(100 - walls + rng.normal(0, noise, walls.shape)).std() > 0.05


def test_dark_cells_on_a_bright_field_mirror_bright_ones(field):
    assert np.allclose(normalise(5000 - field[0]), -normalise(field[0]), atol=0.01)
