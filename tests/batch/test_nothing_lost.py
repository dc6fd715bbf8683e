"""A results folder that several commands write into, one after another or at once."""

import csv
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile

import keras_w3
from keras_w3 import InputError
from keras_w3.batch.quality import flags_of
from keras_w3.io.locks import claiming


@pytest.fixture(autouse=True)
def days(run, field):
    for day, name in (("day1", "a"), ("day2", "b")):
        Path(day).mkdir()
        channels = np.stack([field[0], field[0][::-1]])
        tifffile.imwrite(f"{day}/{name}.tif", channels, imagej=True, metadata={"axes": "CYX"})


def rows(name):
    return list(csv.DictReader(Path("out", name).read_text("utf-8-sig").splitlines()))


def test_another_channel_does_not_replace_the_first(run):
    keras_w3.segment("day1", "out", channel=1)
    before = Path("out/a_w3_masks.tif").read_bytes()
    result = run("segment", "day1", "-o", "out", "--channel", 2)
    assert result.exit_code == 2 and "channel 1, and not of channel 2" in result.stderr
    assert Path("out/a_w3_masks.tif").read_bytes() == before
    assert keras_w3.segment("day1", "out", channel=2, overwrite=True).replaced == ["a"]


def test_the_joined_files_cover_all_that_the_folder_holds():
    first, second = (keras_w3.segment(day, "out", channel=1) for day in ("day1", "day2"))
    cells = first.cells | second.cells
    assert {row["image"]: int(row["cells"]) for row in rows("w3_images.csv")} == cells
    assert len(rows("w3_cells.csv")) == sum(cells.values())
    assert Path("out/w3_report.html").read_text("utf-8").count("<img") == 2
    Path("out/a_w3_masks.tif").unlink()
    keras_w3.segment("day2", "out", channel=1)
    assert {row["image"] for row in rows("w3_cells.csv")} == {"b"}


def test_a_renamed_image_counts_once_and_a_failure_stays_listed():
    Path("day1/bad.tif").write_text("cut off")
    cells = keras_w3.segment("day1", "out", channel=1).cells["a"]
    Path("day1/a.tif").rename("day2/control.tif")
    keras_w3.segment("day2/control.tif", "out", channel=1, flips=True)
    listed = {row["image"]: row["status"] for row in rows("w3_images.csv")}
    assert listed == {"bad": "failed", "control": "done"} and len(rows("w3_cells.csv")) == cells


def test_the_rows_of_a_deleted_table_stay_in_the_joined_one():
    keras_w3.segment("day1", "out", channel=1)
    before = rows("w3_cells.csv")
    Path("out/a_w3_cells.csv").unlink()
    keras_w3.segment("day2", "out", channel=1)
    assert [row for row in rows("w3_cells.csv") if row["image"] == "a"] == before


def test_a_cancelled_run_leaves_the_joined_files_true():
    keras_w3.segment("day1", "out", channel=1)
    cancel = threading.Event()
    watching = {"cancel": cancel, "on_progress": lambda *_: cancel.set()}
    with pytest.raises(keras_w3.Cancelled):
        keras_w3.segment(["day1", "day2"], "out", channel=1, diameter=90, **watching)
    assert [row for row in rows("w3_cells.csv") if row["image"] == "a"] == rows("a_w3_cells.csv")
    assert len(rows("w3_images.csv")) == 2


def test_a_link_to_another_input_can_be_segmented_again():
    Path("day1/b.tif").symlink_to("a.tif")
    assert [len(keras_w3.segment("day1", "out", channel=1).cells) for _ in range(2)] == [2, 2]


def test_a_model_that_changed_since_it_was_loaded_is_refused(shipped):
    model = keras_w3.load(shutil.copytree(shipped.path, "copy"))
    Path("copy/model.json").write_text(Path("copy/model.json").read_text() + " ")
    with pytest.raises(InputError, match="Load it again"):
        keras_w3.segment("day1", "out", model, channel=1)


def test_touching_an_input_makes_all_its_files_again():
    keras_w3.segment("day1", "out", channel=1, save="all")
    before = sorted(Path("out").iterdir())
    os.utime("day1/a.tif", (0, 0))
    assert keras_w3.segment("day1", "out", channel=1, save="none").replaced == ["a"]
    assert sorted(Path("out").iterdir()) == before


def test_a_second_run_may_write_only_other_images():
    outcomes = []

    def start_others(share_done, seconds_left):
        if not outcomes and share_done < 1:
            outcomes.append(keras_w3.segment("day2", "out", channel=1))
            with pytest.raises(InputError, match="another run is writing"):
                keras_w3.segment("day1", "out", channel=1, flips=True)

    keras_w3.segment("day1", "out", channel=1, on_progress=start_others)
    images = json.loads(Path("out/w3_run.json").read_text())["images"]
    assert outcomes and [each["status"] for each in images] == ["done", "done"]


def test_a_killed_holder_leaves_nothing_to_clear():
    script = (
        "import pathlib; from keras_w3.io.locks import claiming\n"
        "with claiming(pathlib.Path('m'), ['checkpoint.npz'], ''): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="another fit or export"):
            keras_w3.fit("day1", "m")
        holder.kill()
    with claiming(Path("m"), ["checkpoint.npz"], "refused"):
        pass
    assert not list(Path("m").iterdir())


def test_doubtful_images_are_flagged_everywhere(run, field, rng):
    Path("in").mkdir()
    tifffile.imwrite("in/good.tif", field[0])
    tifffile.imwrite("in/empty.tif", rng.poisson(100, (200, 200)).astype(np.uint16))
    tifffile.imwrite("in/burnt.tif", np.minimum(field[0], 300))
    result = run("segment", "in", "-o", "out")
    flags = {row["image"]: row["flags"].split() for row in rows("w3_images.csv")}
    assert (flags["good"], flags["empty"]) == ([], ["blank"]) and "saturated" in flags["burnt"]
    assert result.exit_code == 0 and "flagged as doubtful: 2." in result.stdout
    assert "Flagged as blank: empty." in result.stderr and "give --diameter" in result.stderr
    assert "<mark>saturated</mark>" in Path("out/w3_report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        ({}, []),
        ({"median_confidence": 0.3}, ["unsure"]),
        ({"outlined_share": 0.3}, ["unsure"]),
        ({"median_diameter_px": 150}, ["size"]),
    ],
)
def test_each_figure_raises_its_flag(shipped, change, flags):
    good = {"median_diameter_px": 20, "median_confidence": 0.95, "outlined_share": 0.98}
    assert flags_of(good | {"saturated_share": 0} | change, 1, shipped.record) == flags
