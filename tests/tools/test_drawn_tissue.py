import numpy as np
import pytest
from skimage.measure import label

from tools.shipped.drawing.fluorescent_tissue import draw_fluorescent_tissue
from tools.shipped.drawing.histology import draw_histology
from tools.shipped.drawing.microbes import draw_microbes
from tools.shipped.drawing.packing import Cells, push_apart

DIAMETERS = {draw_histology: (10, 60), draw_microbes: (7, 35), draw_fluorescent_tissue: (10, 45)}


@pytest.mark.parametrize("draw", DIAMETERS)
def test_a_seed_gives_one_field_of_connected_cells(draw):
    for seed, diameter in enumerate(np.geomspace(*DIAMETERS[draw], 4)):
        image, labels = draw(np.random.default_rng(seed), 257, diameter)
        again, _ = draw(np.random.default_rng(seed), 257, diameter)
        assert np.array_equal(image, again)
        assert image.dtype == np.float32 and np.isfinite(image).all() and image.std() > 0
        assert labels.dtype == np.int32 and labels.shape == image.shape[:2] == (257, 257)
        assert label(labels, connectivity=1).max() == labels.max() > 0


@pytest.mark.parametrize("draw", DIAMETERS)
def test_cells_have_the_diameter_asked_for(draw, rng):
    for _ in range(4):
        areas = np.bincount(draw(rng, 256, 16)[1].ravel())[1:]
        assert 2 * np.sqrt(np.median(areas) / np.pi) == pytest.approx(16, rel=0.2)


def test_histology_is_rgb_with_nuclei_darker_than_the_rest(rng):
    image, labels = draw_histology(rng, 256, 20)
    assert image.shape == (256, 256, 3) and image.min() >= 0 and image.max() <= 1
    assert image[labels > 0, 0].mean() < image[labels == 0, 0].mean()


def test_overlapping_rods_end_up_side_by_side():
    rods = Cells(np.array([0, 2j]), np.ones(2, complex), np.full(2, 3.0), np.full(2, 12.0))
    assert np.diff(push_apart(rods, 12).centre)[0] == pytest.approx(6j, abs=0.1)
