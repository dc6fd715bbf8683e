"""The cases in which per-image percentiles go wrong, through the shipped model."""

import numpy as np
import pytest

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
    "hot pixels": lambda rng: np.where(rng.random(SHAPE) < 2e-4, 65535, rng.poisson(100, SHAPE)),
}


def assert_same_cells(found, expected, pq):
    result = evaluate(found, expected)
    assert result["tp"] > 0 and (result["fp"], result["fn"]) == (0, 0)
    assert result["pq"] >= pq


@pytest.mark.parametrize("kind", BLANKS)
def test_a_blank_field_has_no_cells(shipped, rng, kind):
    assert not shipped.segment(BLANKS[kind](rng)).any()


@pytest.mark.parametrize("noisy", [True, False])
def test_three_cells_in_a_large_field_are_those_of_a_tight_crop(shipped, rng, noisy):
    crop, labels = draw_field(rng, (96, 96), cells=3)
    crop, labels = np.pad(crop, 8, constant_values=130), np.pad(labels, 8)
    large = CAMERA_OFFSET + rng.poisson(BACKGROUND_PHOTONS, (2048, 2048))
    large = large if noisy else np.full_like(large, CAMERA_OFFSET + BACKGROUND_PHOTONS)
    window = np.s_[1001:1113, 503:615]
    large[window] = crop
    found = shipped.segment(large)
    assert found.max() == 3
    assert_same_cells(found[window], shipped.segment(crop), pq=0.93)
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
def test_the_number_type_does_not_matter(shipped, field, convert):
    image = (field[0] / field[0].max() * 255).astype(np.uint8)
    assert_same_cells(shipped.segment(convert(image)), shipped.segment(image), pq=0.999)


@pytest.mark.parametrize("value", [65535, 1e30, np.nan, np.inf, -np.inf])
def test_bad_pixels_change_no_cell(shipped, field, rng, value):
    spoilt = field[0].astype(np.float32)
    spoilt.flat[[0, *rng.choice(spoilt.size, 20)]] = value
    assert_same_cells(shipped.segment(spoilt), shipped.segment(field[0]), pq=0.98)


def test_a_clump_of_hot_pixels_does_not_dim_the_cells(field):
    spoilt = field[0].copy()
    spoilt[40:42, 40:42] = 65535
    assert np.allclose(normalise(spoilt)[50:], normalise(field[0])[50:], rtol=0.15, atol=0.02)


def test_bright_debris_in_a_crowded_field_changes_no_cell(shipped):
    image = draw_field(np.random.default_rng(5), (256, 256), cells=70)[0]
    spoilt = image.copy()
    spoilt[:12, :12] = 30_000
    assert_same_cells(shipped.segment(spoilt)[60:], shipped.segment(image)[60:], pq=0.93)


def test_noise_free_and_wall_to_wall_cells_are_not_blank(rng):
    discs = 255 * (draw_field(rng, (128, 128), cells=5)[1] > 0)
    assert normalise(discs).max() == pytest.approx(1)
    waves = np.sin(np.arange(200) / 3)
    assert normalise(np.outer(waves, waves) + rng.normal(0, 0.05, (200, 200))).std() > 0.3


def test_dark_cells_on_a_bright_field_mirror_bright_ones(field):
    assert np.allclose(normalise(5000 - field[0]), -normalise(field[0]), atol=0.01)
