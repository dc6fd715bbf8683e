"""Decoding Mask R-CNN's boxes, against SciPy and scikit-image on each box alone."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.filters import apply_hysteresis_threshold

from tools.benchmarks.paper_table import decode_boxes
from tools.peers.detections import BoxedCells, Detections

SHAPE, BINS = (40, 50), 8


@pytest.fixture
def found():
    """Boxes that overlap, some of them over the image's edge."""
    rng = np.random.default_rng(0)
    corners = rng.uniform(-4, 36, (12, 2))
    boxes = np.hstack([corners, corners + rng.uniform(6, 18, corners.shape)])
    return Detections(boxes, np.linspace(0.9, 0.1, 12), rng.random((12, BINS, BINS)))


@pytest.mark.parametrize("scale", [1.0, 0.8, 2.0])
def test_masks_are_interpolated_at_the_pixels_in_their_boxes(found, scale):
    cells = BoxedCells(found, SHAPE, scale)
    rows, columns = (np.indices(SHAPE) + 0.5) * scale - 0.5
    for box, mask, (in_image, in_sheet) in zip(*found[::2], cells.windows, strict=True):
        left, top, right, bottom = box
        shares = np.array([(rows - top) / (bottom - top), (columns - left) / (right - left)])
        expected = ndimage.map_coordinates(mask, shares * BINS - 0.5, order=1, mode="nearest")
        pasted = np.zeros(SHAPE)
        pasted[in_image] = cells.sheet[in_sheet]
        np.testing.assert_allclose(pasted, expected * (abs(shares - 0.5) <= 0.5).all(0), atol=1e-6)


@pytest.mark.parametrize(
    ("rule", "values", "oracle"),
    [
        ("map", (0.0,), lambda p: p > 0.5),
        ("threshold", (0.3, 1.0), lambda p: p >= 0.3),
        # Without a touching class, the cell's marker floods all that is not the background's.
        ("paper_watershed", (0.8, 0.4), lambda p: apply_hysteresis_threshold(p, 0.6, 0.8)),
    ],
)
def test_a_rule_decodes_each_box_on_its_own(found, rule, values, oracle):
    cells = BoxedCells(found, SHAPE)
    is_cell = decode_boxes(cells, rule, *values)
    for _, window in cells.windows:
        np.testing.assert_array_equal(is_cell[window], oracle(cells.sheet[window]))


@pytest.mark.parametrize(
    ("min_score", "min_free", "expected"),
    [(0.1, 0.5, "11112233"), (0.5, 0.5, "11112200"), (0.1, 0.6, "11110033"), (0.95, 0, "00000000")],
)
def test_the_higher_score_takes_an_overlap(min_score, min_free, expected):
    boxes = np.array([[2, 0, 6, 1], [6, 0, 8, 1], [0, 0, 4, 1]]) - 0.5
    cells = BoxedCells(Detections(boxes, np.array([0.6, 0.3, 0.9]), np.ones((3, 2, 2))), (1, 8))
    (row,) = cells.labels(cells.sheet > 0.5, min_score, min_free)
    assert "".join(map(str, row)) == expected


def test_an_image_without_detections_is_background(found):
    cells = BoxedCells(Detections(*(array[:0] for array in found)), SHAPE)
    assert not cells.labels(decode_boxes(cells, "paper_watershed", 0.8, 0.5), 0.5, 0.5).any()
