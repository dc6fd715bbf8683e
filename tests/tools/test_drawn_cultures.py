import numpy as np
import pytest
from skimage.measure import label

from tools.shipped.drawing.cultures import draw_culture
from tools.shipped.drawing.fluorescence import merge_stains, stain_cells


@pytest.mark.parametrize("diameter", [14, 50, 250])
def test_each_cell_is_one_piece(diameter):
    for seed in range(4):
        labels = draw_culture(np.random.default_rng(seed), 256, diameter)
        assert labels.shape == (256, 256) and labels.dtype == np.int32
        assert label(labels, connectivity=1).max() == labels.max() > 0


def test_cells_have_about_the_given_diameter():
    for seed in range(4):
        areas = np.bincount(draw_culture(np.random.default_rng(seed), 256, 24).ravel())[1:]
        assert 2 * np.sqrt(np.median(areas) / np.pi) == pytest.approx(24, rel=0.25)


@pytest.mark.parametrize(("stain", "colours"), [(stain_cells, ()), (merge_stains, (3,))])
def test_a_seed_gives_one_image_with_bright_cells(stain, colours):
    def draw(seed):
        rng = np.random.default_rng(seed)
        labels = draw_culture(rng, 256, 30)[:171]
        return stain(rng, labels, 30), labels

    for seed in range(4):
        image, labels = draw(seed)
        assert image.shape == (171, 256, *colours) and image.dtype == np.float32
        assert image[labels > 0].mean() > image[labels == 0].mean()
        assert np.array_equal(image, draw(seed)[0])


@pytest.mark.parametrize("stain", [stain_cells, merge_stains])
def test_empty_full_and_tiny_labels_can_be_stained(stain):
    empty = np.zeros((40, 70), np.int32)
    one_pixel = empty.copy()
    one_pixel[5, 5] = 900
    for seed, labels in enumerate([empty, empty + 1, one_pixel] * 4):
        assert np.isfinite(stain(np.random.default_rng(seed), labels, 100)).all()
