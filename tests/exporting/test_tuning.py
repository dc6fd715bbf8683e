import numpy as np

from keras_w3.exporting.tuning import sparing_small_cells, tune
from keras_w3.settings import THRESHOLD_CANDIDATES

VALUES = (0, 1, 2, 3, 4, 5, 6, 7)


def test_tuning_finds_a_peak_in_both_directions():
    def quality(trial):
        return 100 - (trial["a"] - 6) ** 2 - (trial["b"] - 1) ** 2

    assert tune(quality, {"a": (3, VALUES), "b": (4, VALUES)}) == {"a": 6, "b": 1}


def test_tuning_crosses_a_stretch_where_nothing_matches():
    assert tune(lambda trial: float(trial["a"] == 7), {"a": (1, VALUES)}) == {"a": 7}


def test_a_tie_keeps_the_start():
    assert tune(lambda trial: 0.5, {"a": (3, VALUES)}) == {"a": 3}


def test_the_least_area_does_not_rise_into_the_outlined_cells():
    def tuned(areas):
        allowed = sparing_small_cells({"min_area": (2, VALUES)}, np.array(areas))
        return tune(lambda trial: 1 + trial["min_area"], allowed)["min_area"]

    assert tuned([1] + [5] * 5 + [50] * 14) == 5
    assert tuned([50] * 20) == 7
    assert tuned([1] * 20) == 2


def test_clear_validation_cells_do_not_raise_the_confidence_past_fainter_real_ones():
    real, false, real_elsewhere = np.full(100, 0.97), np.array([0.65, 0.84]), 0.82

    def quality(trial):
        found, wrong = (np.sum(each >= trial["confidence"]) for each in (real, false))
        return found / (len(real) + wrong)

    assert 0.65 < tune(quality, THRESHOLD_CANDIDATES["watershed"])["confidence"] < real_elsewhere
