import numpy as np
import pytest

from keras_w3 import Settings, normalise
from keras_w3.supervision.artefacts import ARTEFACTS, Scene, cell_brightness
from keras_w3.supervision.crops import CropSampler


@pytest.mark.parametrize("add", ARTEFACTS)
def test_an_artefact_changes_the_image_and_only_the_labels_that_it_covers(add, field, rng):
    for _ in range(5):
        scene = Scene.of(field[0][..., None], field[1], 22)
        before = scene.image.copy()
        add(rng, scene)
        assert np.isfinite(scene.image).all() and not np.array_equal(scene.image, before)
        assert np.array_equal(np.where(scene.is_covered, 0, field[1]), scene.labels.clip(0))


def test_some_training_crops_are_dimmed_by_the_real_normalisation(field):
    def brightnesses(settings):
        sampler = CropSampler([normalise(field[0])], [field[1]], settings, normalise=normalise)
        patches = (sampler.crops(number) for number in range(80))
        return np.array([cell_brightness(each.image, each.classes) for each in patches])

    assert 0.01 < np.mean(brightnesses(Settings(crop_size=96)) < 0.2) < 0.15
    assert brightnesses(Settings(crop_size=96, recipe="paper")).min() > 0.2
