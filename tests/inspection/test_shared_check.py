"""`fit` and `inspect` give the same remarks, and count the proposals that nobody edited."""

import json
import logging
import zipfile

import numpy as np
import pytest
import tifffile
from roifile import ImagejRoi

from keras_w3.inspection.report import describe
from keras_w3.inspection.survey import survey_folder
from keras_w3.io.annotations import imagej, qupath
from keras_w3.io.annotations.outlines import Outline, Role
from keras_w3.io.annotations.proposals import pixel_checksum
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import TrainingSet
from keras_w3.labels.tracing import rectangle
from keras_w3.samples.sample import load_samples
from tests.support.shapes import box, feature, polygon_roi, write_geojson, write_roi_set


@pytest.fixture
def warnings_of_fit(caplog, monkeypatch):
    # The command line, once it has run, keeps the library's messages to itself.
    monkeypatch.setattr(logging.getLogger("keras_w3"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("keras_w3"), "handlers", [])

    def load(source):
        caplog.clear()
        load_samples(source)
        return [message.removesuffix(".") for message in caplog.messages]

    return load


def remarks_of_inspect(folder):
    text = describe(survey_folder(folder, ReadOptions()))
    return [line.strip() for line in text.partition("Worth a look:\n")[2].splitlines()]


def test_fit_warns_of_what_inspect_lists(tmp_path, field, warnings_of_fit):
    image, labels = field
    (tmp_path / "masks").mkdir()
    for name, mask in {"a": labels, "b": labels, "c": labels[::-1], "lost": labels}.items():
        tifffile.imwrite(tmp_path / f"masks/{name}.tif", mask)
    for name in "abc":
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    write_geojson(tmp_path / "a.geojson", [feature([box(0, 0, 5, 5)])])
    remarks = remarks_of_inspect(tmp_path)
    causes = ["lost.tif: has no image", "a.geojson: is left out in favour", "exactly the", "upside"]
    assert all(cause in remark for cause, remark in zip(causes, remarks, strict=True))
    assert warnings_of_fit(tmp_path) == remarks


def test_arrays_are_checked_and_a_long_list_is_cut_short(field, warnings_of_fit):
    image, labels = field
    arrays = [image] * 21, [labels] * 20 + [labels[::-1]]
    *twins, more, flipped = warnings_of_fit(TrainingSet.given("data", arrays, None))
    assert twins == [f"`labels[{n}]`: has exactly the cells of `labels[0]`" for n in (1, 2, 3)]
    assert "16 more" in more and "`labels[20]`: fits its image better flipped" in flipped


@pytest.fixture
def suggested(tmp_path):
    """Return the name, without a suffix, of a place and three old proposals for data/x.tif."""
    (image := tmp_path / "data/x.tif").parent.mkdir()
    tifffile.imwrite(image, np.zeros((20, 60), np.uint8))
    outlines = [Outline("Place-1", Role.PLACE, rectangle(np.s_[0:20, 0:20]))] + [
        Outline(f"Missed-{n}", Role.CELL, rings, checksum=pixel_checksum(rings))
        for n in (1, 2, 3)
        for rings in [rectangle(np.s_[2:8, 10 * n : 10 * n + 6])]
    ]
    imagej.write_roi_set(tmp_path / "x_w3_suggestions.zip", outlines)
    qupath.write_geojson(tmp_path / "x_w3_suggestions.geojson", outlines)
    return tmp_path / "x_w3_suggestions"


def test_qupath_can_open_and_edit_suggestions(suggested):
    features = json.loads(suggested.with_suffix(".geojson").read_text())["features"]
    assert {each["properties"]["objectType"] for each in features} == {"annotation"}
    assert set(features[0]["properties"]["classification"]) == {"name", "color"}


@pytest.mark.parametrize("keeps_measurements", [True, False])
def test_unedited_proposals_from_qupath(suggested, warnings_of_fit, keeps_measurements):
    features = json.loads(suggested.with_suffix(".geojson").read_text())["features"]
    features[1]["geometry"]["coordinates"][0][2] = [18.5, 11]
    features[2]["geometry"]["coordinates"][0].reverse()
    for each in [] if keeps_measurements else features[1:]:
        del each["properties"]["measurements"]
    data = suggested.with_name("data")
    write_geojson(data / "x.geojson", [*features, feature([box(50, 2, 56, 8)])])
    (remark,) = remarks_of_inspect(data)
    assert remark.startswith("2 of 4 cells are still unedited proposals")
    assert warnings_of_fit(data) == [remark]


def test_unedited_proposals_from_fiji(suggested):
    with zipfile.ZipFile(suggested.with_suffix(".zip")) as archive:
        rois = {name[:-4]: ImagejRoi.frombytes(archive.read(name)) for name in archive.namelist()}
    rois["Missed-1"].top += 1
    rois["Missed-1"].bottom += 1
    rois["Missed-2"] = polygon_roi(box(20, 2, 27, 8))
    write_roi_set(suggested.with_name("data") / "x.zip", rois)
    assert remarks_of_inspect(suggested.with_name("data"))[0].startswith("1 of 3 cells are still")
