import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.morphology import skeletonize

from keras_w3 import augment, count_classes, three_classes, triplex_weights
from keras_w3.settings import Augmentation
from keras_w3.supervision.baselines import balanced_weights, unet_weights
from keras_w3.supervision.depth import distance_map
from keras_w3.supervision.intensity import adjust_gamma, modulate_touching
from keras_w3.supervision.warp import draw_coordinates, orient, warp
from tests.support.grids import grid, label_grids


def slow_classes(labels, k):
    classes = np.zeros(labels.shape, int)
    for (y, x), label in np.ndenumerate(labels):
        window = labels[max(y - k, 0) : y + k + 1, max(x - k, 0) : x + k + 1]
        others = sum(value != label and value > 0 for value in window.flat)
        classes[y, x] = -1 if label < 0 else 0 if label == 0 else 2 if others >= 1 else 1
    return classes


def slow_weights(classes, counts, beta, sigma):
    """Eq. 3 pixel by pixel. Each pixel has a list of values: the nearest contour may be tied."""
    nu, (n0, n1, n2) = sum(counts), counts
    class_at = dict(np.ndenumerate(classes))
    foreground = [p for p, value in class_at.items() if value > 0]
    skeleton = list(zip(*np.nonzero(skeletonize(classes == 1)), strict=True))
    contour = [
        (y, x)
        for (y, x), value in class_at.items()
        if value == 1
        and any(class_at.get(q) in (0, 2) for q in [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)])
    ]

    def distance(p, targets):
        return min((math.dist(p, q) for q in targets), default=math.inf)

    def phi(u):
        return max(1 - u / beta, 0)

    def weights(p):
        if class_at[p] == -1:
            return [0]
        if class_at[p] == 0:
            return [nu / n0 + nu * phi(distance(p, foreground)) / n1]
        if class_at[p] == 2:
            return [nu / n2]
        if p in contour:
            return [nu / n1 + nu * phi(distance(p, skeleton)) / n1]
        gap = distance(p, contour)
        nearest = [q for q in contour if math.isclose(math.dist(p, q), gap)]
        gaussian = math.exp(-(gap**2) / sigma**2)
        return [nu / n1 + weights(q)[0] * gaussian for q in nearest] or [nu / n1]

    return {p: weights(p) for p in class_at}


def test_classes_by_hand():
    labels = grid("1111.2222.. 1111.2222.?")
    assert (three_classes(labels) == grid("1112.2111.. 1112.2111.?")).all()
    assert (three_classes(labels, k=1) == grid("1111.1111.. 1111.1111.?")).all()


@given(label_grids(), st.integers(1, 3))
def test_classes_equal_the_equation(labels, k):
    assert (three_classes(labels, k) == slow_classes(labels, k)).all()


@given(label_grids(), st.floats(0.5, 15), st.floats(0.5, 4))
@example(np.zeros((4, 5), int), 3, 1)
@example(np.ones((4, 5), int), 3, 1)
@example(np.pad(np.ones((7, 8), int), 3), 3, 2)
def test_weights_equal_the_equation(labels, beta, sigma):
    classes, counts = three_classes(labels), np.array([900, 90, 7])
    weights = triplex_weights(classes, counts, beta, sigma, tempered=False)
    for pixel, allowed in slow_weights(classes, counts, beta, sigma).items():
        assert np.isclose(weights[pixel], allowed, rtol=1e-5).any()
    assert np.allclose(triplex_weights(classes, counts, beta, sigma) ** 2, weights, rtol=1e-5)


def test_weights_are_finite_when_a_class_is_absent():
    classes = three_classes(grid("..11.. ..11.."))
    counts = count_classes([classes, np.full((2, 2), -1)])
    assert counts.tolist() == [8, 4, 0]
    assert np.isfinite(triplex_weights(classes, counts, 3, 1)).all()


def test_depth_peaks_in_each_cell_and_ignores_unannotated_pixels():
    depth = distance_map(grid(".11111222.33?"))[0]
    assert np.allclose(depth, [0, 0.2, 0.6, 1, 0.6, 0.2, 1 / 3, 1, 1 / 3, 0, 1 / 3, 1, 0])


@pytest.mark.parametrize("amount", [-1, 0.3, 1])
def test_touching_contrast_follows_the_paper(rng, amount):
    image = rng.random((12, 15, 2), np.float32)
    classes = rng.integers(-1, 3, (12, 15))
    blended = (1 - amount) * image + amount * ndimage.median_filter(image, (7, 7, 1))
    expected = np.where((classes == 2)[..., None], blended, image)
    assert np.allclose(modulate_touching(image, classes, amount), expected, atol=1e-6)


def test_gamma_keeps_background_and_order():
    bent = adjust_gamma(np.array([-1, -0.5, 0, 0.5, 1]), 1.5)
    assert np.allclose(bent[::2], [-1, 0, 1])
    assert 0 < bent[3] == -bent[1] < 0.5


def test_the_eight_orientations_differ():
    assert len({orient(grid("12 34"), number).tobytes() for number in range(8)}) == 8


@pytest.mark.parametrize("seed", range(5))
def test_warp_moves_image_and_labels_together(seed):
    labels = np.arange(1, 40 * 50 + 1).reshape(40, 50)
    image = np.stack(np.indices(labels.shape, np.float32), axis=-1)
    rng = np.random.default_rng(seed)
    coordinates = draw_coordinates(rng, np.array([20, 25]), (90, 90), Augmentation(warped_share=1))
    warped_image, warped_labels = warp(image, labels, coordinates)
    inside = warped_labels > 0
    source = np.stack(np.divmod(warped_labels[inside] - 1, 50), axis=-1)
    assert np.abs(warped_image[inside] - source).max() <= 0.501
    assert (~inside).any() and (warped_labels[~inside] == -1).all()


def test_augment_keeps_labels_whole_and_on_their_cells(field):
    labels = field[1].copy()
    labels[:, :30] = -1
    image = (labels > 0).astype(np.float32)[..., None]
    for seed in range(8):
        new_image, new_labels = augment(np.random.default_rng(seed), image, labels)
        assert set(np.unique(new_labels)) <= set(np.unique(labels))
        assert (new_labels == -1).any()
        assert np.corrcoef(new_image.ravel(), new_labels.ravel() > 0)[0, 1] > 0.8


@given(label_grids())
def test_baseline_weights_equal_their_definitions(labels):
    classes, counts = three_classes(labels), np.array([900, 90, 10])
    balanced = np.array([1000 / 2700, 1000 / 270, 1000 / 30, 0])[classes]
    assert np.allclose(balanced_weights(classes, counts), balanced)
    gaps = [
        ndimage.distance_transform_edt(labels != cell) for cell in np.unique(labels[labels > 0])
    ]
    two_nearest = np.sort(gaps, axis=0)[:2].sum(axis=0) if len(gaps) > 1 else np.inf
    border = 10 * np.exp(-(two_nearest**2) / 50) * (labels >= 0)
    assert np.allclose(unet_weights(classes, counts, labels), balanced + border)
