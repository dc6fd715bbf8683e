from keras_w3.training.tuning import tune

VALUES = (0, 1, 2, 3, 4, 5, 6, 7)


def test_tuning_finds_a_peak_in_both_directions():
    def quality(trial):
        return 100 - (trial["a"] - 6) ** 2 - (trial["b"] - 1) ** 2

    assert tune(quality, {"a": (3, VALUES), "b": (4, VALUES)}) == {"a": 6, "b": 1}


def test_tuning_crosses_a_stretch_where_nothing_matches():
    assert tune(lambda trial: float(trial["a"] == 7), {"a": (1, VALUES)}) == {"a": 7}


def test_a_tie_keeps_the_start():
    assert tune(lambda trial: 0.5, {"a": (3, VALUES)}) == {"a": 3}
