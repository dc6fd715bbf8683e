import numpy as np
import pytest

from keras_w3.supervision.classes import three_classes
from tools.shipped.drawing.fields import KINDS, draw_field_of
from tools.shipped.drawing.shapes import draw_sheet


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_one_field_with_finite_contrast(kind):
    for seed in range(3):
        image, labels, diameter = draw_field_of(np.random.default_rng(seed), kind)
        again = draw_field_of(np.random.default_rng(seed), kind)[0]
        assert image.shape[:2] == labels.shape and labels.min() >= 0 and diameter > 4
        assert np.isfinite(image).all() and image.std() > 0
        assert np.array_equal(image, again) and labels.any() == (kind != "blank")


def test_cells_of_a_sheet_touch(rng):
    labels = draw_sheet(rng, 192, 20)
    touching = np.unique(labels[three_classes(labels) == 2])
    assert len(touching) > 0.9 * (len(np.unique(labels)) - 1) > 10
