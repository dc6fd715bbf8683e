"""Cells from nuclei, the sensitivity and the filters, on arrays and through the signatures."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.segmentation import expand_labels

import keras_w3
from keras_w3.graph.rules import seeded_rule
from tests.support.experiments import CENTRES, discs, photograph, two_stains
from tests.support.flooding import slow_flood


@pytest.fixture(scope="module")
def stains():
    return two_stains(np.random.default_rng(0))


@given(st.integers(0, 1000))
def test_the_seeded_rule_floods_the_foreground_that_nuclei_reach(seed):
    rng = np.random.default_rng(seed)
    maps = rng.dirichlet([2, 1, 1], (14, 17)).astype(np.float32)
    nuclei = np.zeros(maps.shape[:2], np.int32)
    nuclei.flat[rng.choice(nuclei.size, 4, replace=False)] = [3, 7, 8, 20]
    height, mask = maps[..., 2] - maps[..., 1], (maps[..., 0] <= 0.5) | (nuclei > 0)
    assert np.array_equal(seeded_rule(maps, nuclei, 0.5), slow_flood(height, nuclei, mask))


@pytest.mark.parametrize("tile", [None, 64])
def test_each_cell_has_one_nucleus_with_its_id(model, stains, tile):
    image, cells, nuclei = stains
    found = model.predict(image, axes="CYX", nuclei=2, tile=tile)
    assert keras_w3.evaluate(found.labels, cells)["pq"] > 0.8
    assert keras_w3.evaluate(found.nuclei, nuclei)["pq"] > 0.75
    assert np.array_equal(found.nuclei, found.labels * (found.nuclei > 0))
    assert len(found.confidence) == found.labels.max() == len(np.unique(found.nuclei)) - 1 == 6


def test_the_stains_gains_do_not_matter(shipped, stains):
    usual = shipped.segment(stains[0], axes="CYX", nuclei=2)
    other = shipped.segment(stains[0] * [[[64]], [[1]]], axes="CYX", nuclei=2)
    assert np.mean(usual == other) > 0.999


def test_the_signatures_give_the_same_cells(model, signatures, stains):
    cell_stain, nuclear_stain = (tf.constant(each[None, ..., None], float) for each in stains[0])
    nuclei = signatures["serving_default"](image=nuclear_stain)["labels"]
    merged = signatures["seeded_merge"](image=cell_stain, nuclei_image=nuclear_stain, nuclei=nuclei)
    assert np.array_equal(
        merged["labels"][0], model.segment(stains[0], axes="CYX", nuclei=2, precision="float32")
    )
    alone = signatures["seeded"](image=cell_stain, nuclei=nuclei)["labels"].numpy()[0]
    assert keras_w3.evaluate(alone, stains[1])["rq"] == 1


@pytest.mark.parametrize("choice", [{"channel": 2}, {"nuclei": 2}, {"channel": 2, "nuclei": 2}])
def test_expansion_needs_no_cell_stain(shipped, stains, choice):
    found = shipped.predict(stains[0], axes="CYX", expand=5, **choice)
    assert np.array_equal(found.nuclei, shipped.segment(stains[0][1]))
    assert np.array_equal(found.labels, expand_labels(found.nuclei, 5))


def test_a_cell_without_stain_keeps_its_nucleus_and_its_ring(shipped, stains, rng):
    image = np.stack([photograph(rng, 0 * stains[1]), stains[0][1]])
    found = shipped.predict(image, axes="CYX", channel=1, nuclei=2, expand=6)
    assert found.labels.max() == 6 and found.labels[expand_labels(found.nuclei, 6) > 0].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nuclei": 4}, "`nuclei`"),
        ({"nuclei": 2}, "`channel`.*`expand`"),
        ({"nuclei": 2, "channel": 2}, "`expand`"),
        ({"nuclei": [1, 2]}, "one channel"),
        ({"expand": -1}, "`expand`"),
        ({"sensitivity": 9}, "from -3 to 3"),
        ({"min_area": 50, "max_area": 20}, "`min_area`"),
        ({"link": "x"}, "`link`"),
    ],
)
def test_options_that_cannot_be_meant_are_refused(shipped, options, message):
    with pytest.raises(keras_w3.InputError, match=message):
        shipped.segment(np.zeros((3, 40, 40)), axes="CYX", **options)


def test_sensitivity_adds_or_drops_cells_and_keeps_the_others_outlines(model, signatures, rng):
    centres = [(y, x) for y in range(20, 260, 34) for x in range(20, 260, 34)]
    brightness = np.r_[0, np.geomspace(0.3, 40, len(centres))]
    image = photograph(rng, brightness[discs(centres, 9, (280, 280))])
    fewer, usual, more = (
        model.segment(image, sensitivity=each, precision="float32") for each in (-2, 0, 2)
    )
    assert 0 < fewer.max() < usual.max() < more.max() == len(np.unique(more)) - 1
    assert np.array_equal(more[usual > 0], usual[usual > 0])
    assert keras_w3.evaluate(fewer, usual)["sq"] == 1
    served = signatures["sensitive"](image=np.float32(image)[None, ..., None], sensitivity=[2.0])
    assert np.array_equal(served["labels"][0], more)


def test_filters_drop_cells_and_number_the_rest_anew(shipped, rng):
    truth = discs([*CENTRES[1:], (4, 20)], [7, 11, 11, 11, 16, 12])
    image = photograph(rng, 500 * (truth > 0))
    found = shipped.predict(image, min_area=250, max_area=600, drop_edge=True)
    assert shipped.segment(image).max() == 6 and len(found.confidence) == found.labels.max() == 3
    assert sorted(ndimage.median(truth, found.labels, [1, 2, 3])) == [2, 3, 4]
