import numpy as np
import pytest

from keras_w3.exporting.tuning import tune
from keras_w3.metrics.incomplete import MatchCounts, total
from keras_w3.metrics.uncertainty import gain_error, pq_error

VALUES = (0, 1, 2, 3, 4, 5, 6, 7)


def test_tuning_finds_a_peak_in_both_directions():
    def quality(trial):
        return 100 - (trial["a"] - 6) ** 2 - (trial["b"] - 1) ** 2

    assert tune(quality, {"a": (3, VALUES), "b": (4, VALUES)}) == {"a": 6, "b": 1}


def test_tuning_crosses_a_stretch_where_nothing_matches():
    assert tune(lambda trial: float(trial["a"] == 7), {"a": (1, VALUES)}) == {"a": 7}


def test_a_tie_keeps_the_start():
    assert tune(lambda trial: 0.5, {"a": (3, VALUES)}) == {"a": 3}


def counts_with(false_cells, cells=50):
    return [MatchCounts(0.8 * cells, cells, false, 0, 0, 0) for false in false_cells]


def tuned_between(before, after):
    counts = {0: before, 1: after}
    return tune(
        lambda trial: total(counts[trial["a"]]).pq(1),
        {"a": (0, (0, 1))},
        error_of=lambda first, second: gain_error(counts[first["a"]], counts[second["a"]], 1),
    )["a"]


def test_a_threshold_moves_only_for_a_gain_that_chance_does_not_explain():
    clean = counts_with([0] * 8)
    assert tuned_between(counts_with([3] * 8), clean) == 1
    assert tuned_between(counts_with([1, 1] + [0] * 6), clean) == 0
    assert tuned_between(counts_with([24] + [0] * 7), clean) == 0
    assert tuned_between(counts_with([2]), counts_with([0])) == 0
    assert tuned_between(counts_with([24]), counts_with([0])) == 1


def test_small_gains_add_up_to_a_move():
    best = tune(lambda trial: 1 + trial["a"], {"a": (0, VALUES)}, 1, lambda before, after: 2.0)
    assert best == {"a": 5}


@pytest.mark.parametrize(("images", "cells"), [(1, 8), (4, 30), (20, 100)])
def test_twice_the_error_covers_the_true_pq_in_most_draws(rng, images, cells):
    def draw():
        found = rng.binomial(cells, rng.uniform(0.6, 0.9, images))
        return [MatchCounts(0.8 * tp, tp, cells - tp, cells - tp, 0, 0) for tp in found]

    draws = [draw() for _ in range(200)]
    misses = [abs(total(each).pq(1) - 0.6) / pq_error(each, 1) for each in draws]
    assert np.mean(np.less(misses, 2)) > 0.88 and np.mean(misses) > 0.4
