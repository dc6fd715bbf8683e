"""Annotations drawn in Fiji and QuPath."""

import json
import zipfile

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from skimage.measure import points_in_poly

from keras_w3 import InputError, evaluate
from keras_w3.io.annotations.outlines import fill
from keras_w3.io.annotations.painting import paint
from keras_w3.io.annotations.reading import read_outlines
from keras_w3.samples.sample import load_samples
from tests.support.grids import grid
from tests.support.shapes import box, feature, polygon_roi, write_geojson, write_roi_set


def read(path, shape):
    return paint(read_outlines(path), shape, path)


def filled(rings, shape):
    image = np.zeros(shape, bool)
    window, mask = fill([np.array(ring, float) for ring in rings], shape)
    image[window] = mask
    return image


@given(st.integers(0, 10_000), st.integers(3, 12))
def test_a_pixel_is_filled_when_its_centre_is_inside(seed, corners):
    ring = np.random.default_rng(seed).uniform(-6, 22, (corners, 2))
    centres = np.argwhere(np.ones((13, 17)))[:, ::-1] + 0.5
    assert np.array_equal(filled([ring], (13, 17)).ravel(), points_in_poly(centres, ring))


def test_a_centre_on_the_border_goes_to_the_shape_left_of_it_or_above():
    assert np.array_equal(filled([box(0.5, 0.5, 2.5, 1.5)], (3, 4)), grid(".... .11. ...."))
    upper, lower = [[0, 0], [3, 0], [0, 3]], [[3, 0], [3, 3], [0, 3]]
    assert np.array_equal(filled([upper], (3, 3)), grid("111 11. 1.."))
    assert np.array_equal(filled([lower], (3, 3)), grid("... ..1 .11"))


def bounded(kind, right, bottom, **fields):
    return ImagejRoi(roitype=kind, left=0, top=0, right=right, bottom=bottom, **fields)


def composite(*rings):
    steps = [[*np.c_[np.arange(len(ring)) > 0, ring].ravel(), 4] for ring in rings]
    path = np.concatenate(steps, dtype=np.float32)
    return bounded(ROI_TYPE.RECT, 5, 4, multi_coordinates=path, shape_roi_size=len(path))


@pytest.mark.parametrize(
    ("roi", "expected"),
    [
        (bounded(ROI_TYPE.RECT, 3, 2), "111.. 111.. ..... ....."),
        (bounded(ROI_TYPE.OVAL, 5, 4), ".111. 11111 11111 .111."),
        (bounded(ROI_TYPE.RECT, 5, 4, rounded_rect_arc_size=4), ".111. 11111 11111 .111."),
        (polygon_roi(box(-3, 2, 2, 9)), "..... ..... 11... 11..."),
        (polygon_roi(box(0.6, 0.4, 3.4, 1.6)), ".11.. .11.. ..... ....."),
        (composite(box(0, 0, 3, 3), box(1, 1, 2, 2), box(4, 3, 5, 4)), "111.. 1.1.. 111.. ....1"),
    ],
)
def test_kinds_of_roi(tmp_path, roi, expected):
    roi.tofile(tmp_path / "x.ROI")
    assert np.array_equal(read(tmp_path / "x.ROI", (4, 5)).labels, grid(expected))


def test_a_fitted_spline_bulges_past_its_points(tmp_path):
    roi = polygon_roi([[20, 10], [30, 20], [20, 30], [10, 20]])
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    roi.tofile(tmp_path / "x.roi")
    assert read(tmp_path / "x.roi", (40, 40)).labels.sum() == pytest.approx(100 * np.pi, rel=0.05)


def test_a_composite_follows_its_curves(tmp_path):
    path = np.float32([0, 0, 0, 2, 15, 40, 30, 0, 4])
    roi = bounded(ROI_TYPE.RECT, 30, 20, multi_coordinates=path, shape_roi_size=len(path))
    roi.tofile(tmp_path / "x.roi")
    # A parabola covers two thirds of its box.
    assert read(tmp_path / "x.roi", (40, 40)).labels.sum() == pytest.approx(400, abs=4)


def write_either(path, named_rings):
    if path.suffix == ".zip":
        write_roi_set(path, {name: polygon_roi(ring) for name, ring in named_rings.items()})
    else:
        write_geojson(path, [feature([ring], name) for name, ring in named_rings.items()])
    return path


@pytest.mark.parametrize("name", ["x.zip", "x.geojson"])
@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ({"a": (0, 3), "b": (2, 5)}, "11222.."),
        ({"Ignore*": (2, 4), "a": (0, 3)}, "11??..."),
        ({"a": (0, 1), "b": (2, 3), "ignore 2": (0, 2)}, "??1...."),
        ({"a": (0, 1), "Stroma*-1": (2, 4)}, "1.??..."),
        ({"a": (1, 2), "b": (2, 3), "Region*": (0, 4), "c": (5, 6)}, ".12.?3?"),
        ({"a": (5, 6), "Region*": (0, 2), "Background": (4, 7)}, "..??.1."),
        ({"a": (0, 2), "Background": (1, 4)}, "11....."),
        ({}, "......."),
    ],
)
def test_roles(tmp_path, name, spans, expected):
    rings = {role: box(left, 0, right, 1) for role, (left, right) in spans.items()}
    assert np.array_equal(read(write_either(tmp_path / name, rings), (1, 7)).labels, grid(expected))


@pytest.mark.parametrize("name", ["x.zip", "x.geojson"])
@pytest.mark.parametrize(
    ("rings", "cause"),
    [
        ({"a": box(0, 0, 9, 9), "b": box(1, 1, 3, 3), "c": box(5, 5, 7, 7)}, "encloses 2.*Region"),
        ({"a": box(1, 1, 3, 3), "b": box(40, 2, 44, 6)}, "outside the image's 9×9"),
    ],
)
def test_ambiguous_outlines_are_refused(tmp_path, name, rings, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(write_either(tmp_path / name, rings), (9, 9))


def test_one_outline_of_many_cells_is_refused(tmp_path):
    composite(*(box(x, 0, x + 1, 1) for x in (0, 2, 4, 6))).tofile(tmp_path / "x.roi")
    with pytest.raises(InputError, match="4 separate pieces"):
        read(tmp_path / "x.roi", (9, 9))


def test_a_nucleus_within_its_cell_is_remarked_on(tmp_path):
    path = write_either(tmp_path / "x.zip", {"a": box(0, 0, 9, 9), "b": box(3, 3, 6, 6)})
    assert read(path, (9, 9)).remarks == ["outlines with another inside: 1, such as a"]


@pytest.mark.parametrize("name", ["x.zip", "x.geojson"])
def test_training_sees_outlines_as_it_sees_their_mask(tmp_path, name):
    tifffile.imwrite(tmp_path / "x.tif", grid("1234567"))
    rings = {"a": box(0, 0, 2, 1), "b": box(2, 0, 3, 1), "Ignore*": box(5, 0, 7, 1)}
    write_either(tmp_path / name, rings)
    (sample,) = load_samples(tmp_path)
    assert np.array_equal(sample.labels, grid("112..??"))


@pytest.mark.parametrize("name", ["x.zip", "x.geojson"])
@pytest.mark.parametrize(
    "area, left, labels, unchecked",
    [
        ("Place-3", 5, ".11....", "1111111"),
        ("Background", 5, ".11....", "11111.."),
        ("Ignore*", 5, ".11..??", "11111.."),
        ("Region*", 2, "?11....", ".1....."),
        ("Region*", 5, ".11....", "11111.."),
    ],
)
def test_where_cells_may_be_missing(tmp_path, name, area, left, labels, unchecked):
    tifffile.imwrite(tmp_path / "x.tif", grid("1234567"))
    write_either(tmp_path / name, {"a": box(1, 0, 3, 1), area: box(left, 0, 7, 1)})
    (sample,), (complete,) = load_samples(tmp_path), load_samples(tmp_path, complete=True)
    assert np.array_equal(sample.labels, grid(labels))
    assert np.array_equal(sample.unchecked, grid(unchecked))
    assert not complete.unchecked.any()


def test_a_cell_added_three_times_counts_once(tmp_path):
    path = write_either(tmp_path / "x.zip", dict.fromkeys("abc", box(0, 0, 2, 1)))
    annotation = read(path, (1, 3))
    assert np.array_equal(annotation.labels, grid("11."))
    assert annotation.remarks == ["outlines that later ones mostly cover: 2, such as a"]


def test_a_zip_from_macos_with_notes_and_points(tmp_path):
    path, points = tmp_path / "x.zip", polygon_roi(box(0, 0, 3, 1))
    points.roitype = ROI_TYPE.POINT
    text = bounded(ROI_TYPE.RECT, 3, 1, subtype=ROI_SUBTYPE.TEXT, version=228, text="note")
    write_roi_set(path, {"RoiSet/é": polygon_roi(box(0, 0, 2, 1)), "dots": points, "note": text})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/RoiSet/._é.roi", b"\0\5\26\7")
        archive.writestr("notes.txt", "")
    annotation = read(path, (1, 3))
    assert np.array_equal(annotation.labels, grid("11."))
    assert annotation.remarks == ["points or lines, which are left out: 2, such as dots"]
    write_roi_set(path, {"dots": points})
    with pytest.raises(InputError, match="only points or lines"):
        read(path, (1, 3))


def test_outlines_on_several_planes_are_not_flattened(tmp_path):
    rois = {name: polygon_roi(box(x, 0, x + 1, 1)) for x, name in enumerate("ab")}
    rois["a"].position = 3
    write_roi_set(tmp_path / "x.zip", rois)
    assert read(tmp_path / "x.zip", (1, 3)).labels.max() == 2
    rois["b"].position = 4
    write_roi_set(tmp_path / "x.zip", rois)
    features = [feature([box(x, 0, x + 1, 1)]) for x in range(2)]
    features[1]["geometry"]["plane"] = {"c": -1, "z": 1, "t": 0}
    write_geojson(tmp_path / "x.geojson", features)
    for name in ("x.zip", "x.geojson"):
        with pytest.raises(InputError, match="several planes"):
            read(tmp_path / name, (1, 3))


RING = [box(0, 0, 3, 3), box(1, 1, 2, 2)]
PARTS = {"type": "MultiPolygon", "coordinates": [RING, [box(4, 0, 5, 1)]]}
CELL = {"type": "Feature", "geometry": PARTS, "properties": None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        PARTS,
        CELL,
        [CELL],
        {"type": "GeometryCollection", "geometries": [PARTS]},
        {"type": "FeatureCollection", "features": [CELL, {"type": "Feature", "geometry": None}]},
        {**CELL, "properties": {"name": "Region*", "classification": {"names": ["T", "Positive"]}}},
        {"type": "Feature", "properties": {"objectType": "root", "childObjects": [CELL]}},
    ],
)
def test_forms_of_geojson(tmp_path, content, encoding):
    (tmp_path / "x.geojson").write_text(json.dumps(content), encoding)
    assert np.array_equal(read(tmp_path / "x.geojson", (3, 5)).labels, grid("111.1 1.1.. 111.."))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.zip", "PK"),
        ("x.roi", "Iout"),
        ("x.geojson", '{"type": "Polygon", "coordinates": [[[0, 0], [1'),
        ("x.geojson", '{"cells": []}'),
        ("x.geojson", '{"type": "Circle"}'),
        ("x.geojson", '{"type": "Polygon", "coordinates": [[]]}'),
        ("x.geojson", '{"type": "Polygon", "coordinates": [[[0, 0], [NaN, 1], [1, 1]]]}'),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: "):
        read(tmp_path / name, (3, 3))


def test_a_zip_of_something_else_or_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_w3.io.annotations.imagej.MAX_OUTLINE_BYTES", 1000)
    for entry, cause in (("x.tif", "no .roi file"), ("x.roi", "unpacks to over 1,000")):
        with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(entry, bytes(2000))
        with pytest.raises(InputError, match=cause):
            read(tmp_path / "x.zip", (3, 3))


def test_evaluate_takes_outlines_as_truth(tmp_path):
    tifffile.imwrite(tmp_path / "x_w3_masks.tif", grid("11.22.33.44"))
    tifffile.imwrite(tmp_path / "x.tif", grid("12345678999"))
    spans = {"a": (0, 2), "Region*": (0, 6)}
    write_either(tmp_path / "x.geojson", {k: box(a, 0, b, 1) for k, (a, b) in spans.items()})
    result = evaluate(tmp_path, tmp_path)
    assert (result["tp"], result["fp"], result["fn"]) == (1, 1, 0)


def test_real_rois_fill_as_in_imagej(real_files):
    files = real_files / "files"
    expected = tifffile.imread(files / "derived_set18_filled_by_imagej.tif")
    labels = read(files / "usiigaci_set18_RoiSet.zip", expected.shape).labels
    assert np.array_equal(labels, expected)


@pytest.mark.parametrize(
    ("kind", "area_in_imagej"),
    [("composite-brush-donut", 18), ("oval", 994), ("polygon-left", 6), ("polygon", 7164)],
)
def test_real_rois_of_each_kind(real_files, kind, area_in_imagej):
    path = real_files / "files" / f"readroi_{kind}.roi"
    assert read(path, (600, 600)).labels.sum() == area_in_imagej


@pytest.mark.parametrize(
    ("name", "shape", "cells"),
    [
        ("qupath_polygon.geojson", (1000, 7200), 1),
        ("pylmd_annotated_regions_Qupath.geojson", (2000, 2500), 2),
        ("galaxy_rois.geojson", (400, 400), 3),
    ],
)
def test_real_geojson(real_files, name, shape, cells):
    assert read(real_files / "files" / name, shape).labels.max() == cells
