import numpy as np
import pytest

from keras_w3 import InputError, Settings, make_dataset, normalise
from keras_w3.samples.sample import Sample
from keras_w3.samples.split import limit_pixels, split
from keras_w3.supervision.crops import CropSampler


def batches(field, count, first_step=0, **options):
    settings = Settings(crop_size=32, batch_size=5, **options)
    dataset = make_dataset([normalise(field[0])], [field[1]], settings, first_step)
    return list(dataset.take(count).as_numpy_iterator())


def same(first, second):
    pairs = zip(first, second, strict=True)
    return all(np.array_equal(a[key], b[key]) for a, b in pairs for key in a)


def test_the_seed_and_step_decide_the_batches(field):
    reference = batches(field, 60, seed=3)
    assert same(batches(field, 60, seed=3), reference)
    assert same(batches(field, 5, first_step=55, seed=3), reference[55:])
    assert not same(batches(field, 1, seed=4), reference[:1])


def test_targets_are_true_to_the_warped_image(field):
    labels = field[1].copy()
    labels[:40] = -1
    sampler = CropSampler([(labels > 0).astype(np.float32)[..., None]], [labels], Settings())
    stacks = zip(*map(sampler.crops, range(32)), strict=True)
    image, classes, weights, depth, _ = map(np.concatenate, stacks)
    assert set(np.unique(classes)) == {-1, 0, 1, 2}
    assert np.corrcoef(image.ravel(), classes.ravel() > 0)[0, 1] > 0.85
    assert ((weights == 0) == (classes < 0)).all()
    assert ((depth > 0) == (classes > 0)).all()
    assert weights[classes == 2].min() > weights[classes == 1].mean() > weights[classes == 0].mean()
    assert weights.mean() == pytest.approx(1, abs=1e-3)


def test_an_image_smaller_than_a_crop_is_padded_as_unannotated():
    labels = np.pad(np.ones((6, 6), np.int32), 3)
    crops = CropSampler([labels[..., None].astype(np.float32)], [labels], Settings()).crops(0)
    assert crops.image.shape[1:] == (128, 128, 1)
    assert (crops.classes == 1).any() and (crops.classes == -1).mean() > 0.9


def numbered(labels, name="a"):
    """A sample whose image tells where each pixel came from."""
    return Sample(name, np.arange(labels.size).reshape(*labels.shape, 1), labels, labels >= 0)


@pytest.mark.parametrize("seed", range(4))
def test_one_image_with_cells_in_a_corner_is_split_between_them(field, seed):
    labels = np.pad(field[1], ((0, 500), (0, 500)))
    (training,), (validation,) = split(np.random.default_rng(seed), [numbered(labels)])
    pixels = np.concatenate([training.image.ravel(), validation.image.ravel()])
    assert np.array_equal(np.sort(pixels), np.arange(labels.size))
    assert 0.05 < (validation.labels > 0).sum() / (labels > 0).sum() < 0.3


def test_many_images_are_held_out_whole(field, rng):
    training, validation = split(rng, [numbered(field[1], str(n)) for n in range(120)])
    assert (len(training), len(validation)) == (102, 18)
    assert len({sample.name for sample in training + validation}) == 120


def test_fewer_images_each_give_a_strip_or_take_turns(field, rng):
    assert len(split(rng, [numbered(field[1])] * 45)[1]) == 45
    two_cells = numbered(np.pad([[1, 0, 0, 2]], 4))
    assert [len(part) for part in split(rng, [two_cells] * 40)] == [40, 12]


def test_images_of_one_cell_each_are_held_out_whole(rng):
    one_cell = numbered(np.pad(np.ones((4, 4), int), 4))
    assert [len(part) for part in split(rng, [one_cell] * 3)] == [2, 1]
    with pytest.raises(InputError, match="one cell is too few"):
        split(rng, [one_cell])


def test_a_large_validation_set_is_cut_down_to_cells(field, rng):
    (window,) = limit_pixels(rng, [numbered(np.pad(field[1], (0, 900)))], 10_000)
    assert window.labels.size < 10_500 and window.has_cells
