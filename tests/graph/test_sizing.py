"""Cells at any magnification, with no option."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile

import keras_w3
from keras_w3 import evaluate
from keras_w3.labels.cells import median_diameter
from tools.benchmarks.distortions import enlarge
from tools.draw_cells import draw_field


@pytest.fixture(scope="module")
def enlarged(field):
    return enlarge(np.random.default_rng(0), field[0].astype(np.float32), field[1], 6)


def test_cells_of_a_usual_size_are_left_as_they_are(model, field):
    found = model.predict(field[0])
    assert found.scale == 1
    assert found.estimated_diameter == pytest.approx(median_diameter([field[1]]), rel=0.25)


def test_large_cells_are_found_alike_whole_in_tiles_and_by_a_server(model, enlarged):
    image, truth = enlarged
    found = model.predict(image, precision="float32")
    assert found.estimated_diameter == pytest.approx(median_diameter([truth]), rel=0.3)
    assert found.scale < 0.6 and evaluate(found.labels, truth)["pq"] > 0.8
    assert evaluate(model.segment(image, tile=500, precision="float32"), found.labels)["pq"] > 0.99
    served = model.signatures["serving_default"](image=image[None, ..., None])["labels"]
    assert np.array_equal(served[0], found.labels)


def test_a_few_cells_in_a_corner_are_measured(shipped, rng):
    image = 100 + rng.poisson(30, (1500, 1500))
    image[-128:, :128] = draw_field(rng, (128, 128), cells=5)[0]
    assert shipped.predict(image).estimated_diameter == pytest.approx(22, rel=0.3)


def test_a_stack_gets_one_scale_and_a_given_diameter_wins(shipped, enlarged):
    image = enlarged[0]
    stack = shipped.predict(np.stack([0 * image, image, image]), axes="ZYX")
    assert stack.scale == shipped.predict(image).scale
    given = shipped.predict(image, diameter=2 * shipped.record.cell_diameter)
    assert (given.scale, given.estimated_diameter) == (0.5, None)


def test_the_run_reports_the_estimate(run, enlarged):
    tifffile.imwrite("large.tif", enlarged[0])
    assert "estimated cell diameter" in run("segment", "large.tif").stderr
    (entry,) = json.loads(Path("w3_results/w3_run.json").read_text())["images"]
    assert entry["scale"] < 0.6 < 100 < entry["estimated_diameter_px"]
    assert "kept: 1" in run("segment", "large.tif", "--diameter", "auto").stderr
    assert not keras_w3.segment("large.tif").flags
