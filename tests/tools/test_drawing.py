import numpy as np
import pytest

from keras_w3 import normalise
from keras_w3.supervision.classes import three_classes
from tools.shipped.drawing.fields import KINDS, draw_any_field
from tools.shipped.sources import normalise_by_labels


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_one_field_with_finite_contrast(kind):
    for seed in range(6):
        image, labels = draw_any_field(np.random.default_rng(seed), KINDS[kind])
        again, _ = draw_any_field(np.random.default_rng(seed), KINDS[kind])
        assert image.shape == labels.shape and labels.min() >= 0
        assert np.isfinite(image).all() and image.std() > 0
        assert np.array_equal(image, again)


def test_cells_of_a_sheet_touch(rng):
    labels = KINDS["sheets"].draw(rng, 192, 20)
    touching = np.unique(labels[three_classes(labels) == 2])
    assert len(touching) > 0.9 * (len(np.unique(labels)) - 1) > 10


@pytest.mark.parametrize("kind", KINDS)
def test_training_sees_drawn_fields_much_as_segment_would(kind, rng):
    fields = (draw_any_field(rng, KINDS[kind]) for _ in range(12))
    gains = [
        normalise_by_labels(x, labels).std() / normalise(x).std()
        for x, labels in fields
        if labels.any()
    ]
    assert np.median(gains) == pytest.approx(1, abs=0.1)
    assert min(gains) > 0.5 and max(gains) < 2
