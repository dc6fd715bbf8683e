"""Learning from, and validating on, labels that leave cells out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_w3 import three_classes
from keras_w3.metrics.incomplete import count_matches
from keras_w3.metrics.panoptic import score
from keras_w3.network.loss import lovasz_softmax, weighted_cross_entropy
from keras_w3.network.missed_cells import class_likelihood
from keras_w3.samples.coverage import clear_level, coverage_windows, estimate_coverage
from keras_w3.samples.sample import Sample
from tools.benchmarks.weaken import WEAKENINGS


def grid(side=20):
    """Square cells of 6 pixels, 4 apart."""
    return np.kron(np.arange(1, side**2 + 1).reshape(side, side), np.pad(np.ones((6, 6), int), 2))


def loss_of(believed, labels, chance, unchecked=True):
    """The loss of a network that is sure of the cells `believed`."""
    logits = 30 * np.eye(3, dtype=np.float32)[three_classes(believed)][None]
    classes, ones = three_classes(labels)[None], np.ones((1, *labels.shape), np.float32)
    likelihood = class_likelihood(logits, classes, unchecked * ones, chance, 2)
    return float(weighted_cross_entropy(logits, classes, ones, likelihood)) * labels.size


@pytest.fixture
def pair():
    """Two cells that touch, and the same with the second left out."""
    both = np.zeros((30, 40), int)
    both[10:20, 10:20], both[10:20, 20:30] = 1, 2
    return both, np.where(both == 2, 0, both)


@given(st.integers(0, 99), st.sampled_from([(1.0, 1), (0.3, 0)]))
def test_complete_or_checked_labels_give_the_plain_loss(seed, case):
    rng, (chance, unchecked) = np.random.default_rng(seed), case
    logits, classes = rng.normal(0, 3, (2, 9, 9, 3)).astype("f4"), rng.integers(-1, 3, (2, 9, 9))
    weights = rng.random((2, 9, 9), np.float32)
    likelihood = class_likelihood(logits, classes, np.full_like(weights, unchecked), chance, 2)
    plain = float(weighted_cross_entropy(logits, classes, weights))
    assert float(weighted_cross_entropy(logits, classes, weights, likelihood)) == pytest.approx(
        plain, 1e-4
    )


def test_lovasz_forgives_a_missed_cell_in_part(pair):
    both, one = pair
    logits = 30 * np.eye(3, dtype=np.float32)[three_classes(both)][None]
    classes = three_classes(one)[None]
    scarce, full = (
        float(lovasz_softmax(logits, classes, class_likelihood(logits, classes, 1.0, chance, 2)))
        for chance in (0.1, 1.0)
    )
    assert 0 < scarce < full == pytest.approx(float(lovasz_softmax(logits, classes)))


def test_a_missed_neighbour_and_its_contact_cost_only_the_chance_of_an_outline(pair):
    both, one = pair
    assert loss_of(both, one, 0.1) == pytest.approx(-80 * np.log(0.9), abs=0.01)
    assert loss_of(both, one, 0.1, unchecked=False) > 1000


def test_an_outline_still_says_where_its_cell_ends(pair):
    both, one = pair
    assert loss_of(np.minimum(both, 1), one, 0.01) > 500
    assert loss_of(0 * one, one, 0.01) > 1000


def estimated_pq(found, labels, share):
    return count_matches(found, labels, labels >= 0).pq(share)


@pytest.mark.parametrize("kind, share", [("full", 1), ("half", 0.5), ("tenth", 0.1), ("left", 0.5)])
def test_validation_forgives_missed_cells_and_not_a_flood(rng, kind, share):
    full = np.pad(grid(), ((0, 200), (0, 0)))
    labels = WEAKENINGS[kind](rng, full)
    assert (
        estimated_pq(full, labels, share) == pytest.approx(1) == estimated_pq(labels, labels, share)
    )
    flood = np.vstack([grid(), np.where(grid(), grid() + 400, 0)])
    assert estimated_pq(flood, labels, share) == pytest.approx(score(flood, full).pq)


def test_a_cell_on_checked_background_is_always_false():
    found, labels = np.array([[1, 0, 2, 0, 3]]), np.array([[1, 0, 0, 0, 0]])
    assert count_matches(found, labels, np.array([[1, 1, 1, 0, 0]], bool)).false_cells(0.1) == 1


@pytest.mark.parametrize("kind, share", [("full", 1), ("half", 0.5), ("tenth", 0.1), ("left", 0.5)])
def test_the_annotated_share_is_recovered(rng, kind, share):
    full = grid(100)
    likeness = np.where(full > 0, rng.uniform(0.3, 1, full.shape), rng.uniform(0, 0.4, full.shape))
    # The image stands in for the network's maps, so that windows carry theirs along.
    maps = np.repeat(likeness[..., None], 4, axis=-1)
    sample = Sample("x", maps, WEAKENINGS[kind](rng, full), full >= 0)
    windows, level = coverage_windows(rng, [sample]), clear_level([sample], [maps])
    coverage = estimate_coverage([sample], windows, [each.image for each in windows], level)
    assert coverage.share == coverage.chance == pytest.approx(share, rel=0.05)
