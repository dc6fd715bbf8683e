"""Plates, stacks and movies, from files to tables."""

import json
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import keras_w3
from keras_w3.batch import folder_run
from keras_w3.batch.cluster import _segment_on_worker
from keras_w3.io.annotations.reading import read_annotations
from keras_w3.io.images.stack import open_stack
from tests.support.experiments import movie, two_stains, volume

PLATE = ["segment", "plate", "--pattern", "{well}_w{c}.tif", "--channel", 1, "--nuclei", 2]


def table(name):
    return pd.read_csv(Path("w3_results", name))


def labels(name, kind="masks"):
    return tifffile.imread(f"w3_results/{name}_w3_{kind}.tif")


def write_stack(path, pixels, axes, **steps):
    metadata = {"axes": axes, "unit": "um", **steps}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata=metadata)


def assert_outlines_are_the_labels(image, name):
    for ending in ("rois.zip", "cells.geojson"):
        with open_stack(Path(image)) as stack:
            found = dict(read_annotations(Path(f"w3_results/{name}_w3_{ending}"), stack))
            planes = labels(name).reshape(-1, *stack.plane_shape)
        assert found.keys() == {at for at, plane in enumerate(planes) if plane.any()}
        for at, annotation in found.items():
            assert keras_w3.evaluate(planes[at], annotation.labels)["pq"] == 1


@pytest.fixture
def plate(run, rng):
    Path("plate").mkdir()
    for well, signal in {"A01": 150, "B02": 900}.items():
        for channel, stain in enumerate(two_stains(rng, signal)[0], 1):
            tifffile.imwrite(f"plate/{well}_w{channel}.tif", stain)


def test_a_plate_gives_ratios_that_tell_its_wells_apart(run, plate):
    Path("plate/C03_w1.tif").write_bytes(Path("plate/A01_w1.tif").read_bytes())
    result = run(*PLATE, "--save", "all")
    assert result.exit_code == 1 and "C03_w2.tif" in result.stderr
    assert result.stdout.startswith("12 cells in 2 of 3 images.")
    cells = table("w3_cells.csv")
    signal = [cells[f"{part}_mean_1"] - cells.background_1 for part in ("nucleus", "cytoplasm")]
    ratios = (signal[0] / signal[1]).groupby(cells.well).median()
    assert ratios.to_dict() == pytest.approx({"A01": 0.5, "B02": 3}, rel=0.25)
    assert table("w3_images.csv").set_index("well").cells.dropna().to_dict() == {"A01": 6, "B02": 6}
    nuclei = labels("A01", "nuclei")
    assert np.array_equal(nuclei, labels("A01") * (nuclei > 0))
    assert np.bincount(nuclei.ravel())[1:].tolist() == cells.nucleus_area_px[:6].tolist()
    assert "nucleus of 6.roi" in zipfile.ZipFile("w3_results/A01_w3_rois.zip").namelist()
    assert_outlines_are_the_labels("plate/A01_w1.tif", "A01")


def test_a_plate_in_shards_again_and_on_workers(run, plate, monkeypatch):
    def on_workers(_, job, tasks, progress):
        for task in tasks:
            yield task, _segment_on_worker(*pickle.loads(pickle.dumps((task.absolute(), job))))

    monkeypatch.setattr(folder_run, "segment_on_cluster", on_workers)
    run(*PLATE, "-o", "whole")
    run(*PLATE, "--shard", "1/2")
    run(*PLATE, "--shard", "2/2", "--scheduler", "workers")
    assert Path("w3_results/w3_cells.csv").read_bytes() == Path("whole/w3_cells.csv").read_bytes()
    assert "results are kept: 2" in run(*PLATE).stderr
    tifffile.imwrite("plate/B02_w2.tif", tifffile.imread("plate/A01_w2.tif"))
    assert "results are kept: 1" in run(*PLATE).stderr


def test_nuclei_are_not_taken_away_unasked(run, plate):
    run(*PLATE)
    result = run(*PLATE[:-2])
    assert (
        result.exit_code == 2 and "holds nuclei" in result.stderr and labels("A01", "nuclei").any()
    )


def test_following_the_hint_counts_no_cell_twice_and_loses_no_result(run, plate):
    assert "{well}_w{c}.tif" in run("segment", "plate").stderr
    assert run(*PLATE).exit_code == 0
    assert set(table("w3_cells.csv").image) == {"A01", "B02"}
    before = labels("A01")
    assert run("segment", "plate").exit_code == 0
    assert np.array_equal(labels("A01"), before) and len(table("w3_images.csv")) == 4


def test_a_stack_counts_and_measures_objects(run, rng):
    image, truth = volume(rng)
    write_stack("x.tif", image, "ZYX", spacing=7)
    tifffile.imwrite("truth.tif", truth, photometric="minisblack")
    result = run(
        "segment", "x.tif", "--z-step", 1.5, "--save", "all", "--truth", "truth.tif", "--json"
    )
    assert "6 3D objects" in result.stderr and json.loads(result.stdout)["tp"] == 6
    objects, voxels = table("x_w3_objects.csv"), np.bincount(labels("x").ravel())[1:]
    assert objects.volume_um3.tolist() == pytest.approx(voxels * 0.5 * 0.5 * 1.5)
    assert sorted(objects.z.round()) == [5, 5, 5, 7, 7, 7]
    assert table("w3_images.csv").loc[0, ["cells", "outlines"]].tolist() == [
        6,
        len(table("x_w3_cells.csv")),
    ]
    assert_outlines_are_the_labels("x.tif", "x")


def test_filters_take_whole_objects(shipped, rng):
    image, _ = volume(rng)
    whole = shipped.segment(image, axes="ZYX")
    kept = shipped.segment(image, axes="ZYX", min_area=400, drop_edge=True)
    assert kept.max() == 5 and np.array_equal(kept > 0, (whole > 0) & (whole != whole[4, 30, 6]))


def test_without_links_each_plane_is_an_image_of_its_own(run, shipped, rng):
    image, _ = volume(rng)
    write_stack("x.tif", image, "ZYX")
    run("segment", "x.tif", "--link", "none", "--diameter", 24)
    assert np.array_equal(labels("x"), [shipped.segment(plane, diameter=24) for plane in image])
    assert not Path("w3_results/x_w3_objects.csv").exists()


def test_a_movie_gives_traces_and_a_lineage(run, shipped, rng):
    image, truth = movie(rng)
    write_stack("x.tif", image, "TYX", finterval=90)
    assert "8 tracks" in run("segment", "x.tif", "--save", "all").stdout
    found, tracks = labels("x"), table("x_w3_tracks.csv").set_index("label")
    track_of = {cell: np.bincount(found[truth == cell]).argmax() for cell in range(1, 9)}
    assert tracks.loc[track_of[1]].tolist() == [1, 8, 0]
    assert tracks.loc[track_of[4]].tolist() == [1, 4, 0]
    assert [tracks.loc[track_of[cell]].tolist() for cell in (7, 8)] == [[5, 8, track_of[4]]] * 2
    trace = table("x_w3_cells.csv").query(f"label == {track_of[1]}")
    assert trace.time_s.tolist() == [0, 90, 270, 360, 450, 540, 630]
    assert table("w3_images.csv").divisions[0] == 1
    features = json.loads(Path("w3_results/x_w3_cells.geojson").read_text())["features"]
    assert [int(each["properties"]["name"]) for each in features] == table(
        "w3_cells.csv"
    ).label.tolist()
    assert_outlines_are_the_labels("x.tif", "x")
    in_python = shipped.predict(image, axes="TYX", pixel_size=0.5)
    assert np.array_equal(in_python.labels, found)
    assert in_python.tracks["parent"].tolist() == tracks.parent.tolist()


@pytest.mark.parametrize("link", ["z,t", "z", "t"])
def test_z_and_time_together(run, rng, link):
    images, truths = zip(*(volume(rng, shift) for shift in (0, 3)), strict=True)
    write_stack("x.tif", np.stack(images), "TZYX")
    assert run("segment", "x.tif", "--link", link).exit_code == 0
    cells, sections = table("x_w3_cells.csv"), sum(len(np.unique(z)) - 1 for z in truths[0])
    assert table("w3_images.csv").cells[0] == {"z,t": 6, "z": 12, "t": sections}[link]
    assert (cells.groupby("label").t.nunique() == 2).all()
    assert Path("w3_results/x_w3_tracks.csv").exists() == ("t" in link)
    if "z" in link:
        assert table("x_w3_objects.csv").t.tolist() == [1] * 6 + [2] * 6


@pytest.mark.parametrize("axis", "ZT")
def test_memory_does_not_grow_with_the_planes(run, rng, axis):
    plane, peaks = np.pad(movie(rng)[0][0], 60, "edge"), []
    for planes in (12, 12, 60):
        write_stack("x.tif", np.stack([plane] * planes), f"{axis}YX")
        tracemalloc.start()
        assert run("segment", "x.tif", "--diameter", 48).exit_code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The labels of the further planes would take twice this much as 16 bits.
    assert peaks[2] - peaks[1] < 48 * plane.size
