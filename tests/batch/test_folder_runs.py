"""`segment` on whole folders: repeated, killed, in shards and on a cluster."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import tifffile
from distributed import Client

from keras_w3.batch import folder_run
from keras_w3.batch.pipeline import segment_here
from keras_w3.batch.writers.image import ResultWriter
from keras_w3.io.images.stack import Stack

COMMAND = [sys.executable, "-m", "keras_w3", "segment"]


@pytest.fixture
def images(run, field):
    def write(count):
        Path("in").mkdir()
        for number in range(count):
            tifffile.imwrite(f"in/{number:02}.tif", np.roll(field[0], 7 * number, axis=1))

    return write


def results(folder="w3_results"):
    """The content of all but the files that describe the run."""
    files = (
        path
        for path in Path(folder).glob("*")
        if path.name not in ("w3_run.json", "w3_report.html", "w3_images.csv")
    )
    return {path.name: path.read_bytes() for path in files if path.is_file()}


def times():
    return {
        path.name.removesuffix("_w3_masks.tif"): path.stat().st_mtime_ns
        for path in Path("w3_results").glob("*_masks.tif")
    }


def statuses(folder="w3_results"):
    return [
        each["status"] for each in json.loads(Path(folder, "w3_run.json").read_text())["images"]
    ]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_one_cut_off_file_among_a_hundred(run, images):
    images(100)
    Path("in/41.tif").write_bytes(Path("in/41.tif").read_bytes()[:5000])
    result = run("segment", "in", "--save", "none")
    assert result.exit_code == 1 and "99 of 100" in result.stdout
    assert "41.tif: cannot be read" in result.stderr
    assert len(results()) == 99 and statuses()[40:43] == ["done", "failed", "done"]


def test_work_is_kept_unless_input_settings_or_model_changed(run, images, shipped):
    def redone(*words):
        before = times()
        assert run("segment", "in", *words).exit_code == 0
        return sorted(name for name, now in times().items() if now != before.get(name))

    images(3)
    assert (redone(), redone(), redone("--save", "none")) == (["00", "01", "02"], [], [])
    Path("w3_results/02_w3_overlay.png").unlink()
    status = Path("in/00.tif").stat()
    shutil.copy("in/01.tif", "in/00.tif")
    os.utime("in/00.tif", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert redone() == ["00", "02"]
    assert len(redone("--save", "rois")) == 3 and "00_w3_overlay.png" in results()
    assert len(redone("--diameter", 25)) == 3 and "00_w3_rois.zip" in results()
    shutil.copytree(shipped.path, "copy")
    assert redone("--diameter", 25, "-m", "copy") == []
    Path("copy/model.json").write_text(Path("copy/model.json").read_text() + " ")
    assert len(redone("--diameter", 25, "-m", "copy")) == 3


def test_the_joined_table_stays_and_the_run_says_which_images_it_lacks(run, images):
    images(2)
    run("segment", "in")
    joined = results()["w3_cells.csv"]
    run("segment", "in", "--save", "rois")
    assert results()["w3_cells.csv"] == joined
    shutil.copy("in/00.tif", "in/02.tif")
    assert "missing from w3_cells.csv" in run("segment", "in", "--save", "rois").stderr
    assert results()["w3_cells.csv"] == joined


@pytest.mark.parametrize(
    "name", ["00_w3_rois.zip", "00_w3_cells.csv", "w3_cells.csv", "w3_images.csv"]
)
def test_a_result_that_someone_worked_in_is_not_replaced(run, images, name):
    images(1)
    run("segment", "in", "--save", "all")
    Path("w3_results", name).write_text("corrected")
    result = run("segment", "in", "--flips")
    assert result.exit_code == 2 and f"{name}: was edited" in result.stderr
    assert Path("w3_results", name).read_text() == "corrected"
    assert run("segment", "in", "--save", "all", "--overwrite").exit_code == 0
    assert Path("w3_results", name).read_bytes() != b"corrected"


def test_results_in_the_input_folder_are_no_input_but_may_not_replace_one(run, images):
    images(2)
    assert ["2 of 2" in run("segment", "in", "-o", "in", "--save", "all").stdout for _ in "12"] == [
        True
    ] * 2
    result = run("segment", "in/00.tif", "in/00_w3_masks.tif", "-o", "in", "--overwrite")
    assert result.exit_code == 2 and "is an input too" in result.stderr


def test_a_series_may_not_take_a_files_name(run, field):
    with tifffile.TiffWriter("x.ome.tif") as tiff:
        tiff.write(field[0])
        tiff.write(field[0][:50])
    assert run("segment", ".", "--save", "none").exit_code == 0
    assert sorted(results()) == ["x_s1_w3_masks.tif", "x_s2_w3_masks.tif"]
    tifffile.imwrite("x_s2.tif", field[0])
    result = run("segment", ".")
    assert result.exit_code == 2 and "same name" in result.stderr


def test_images_of_one_name_are_not_scored_against_one_mask(run, images, field):
    images(1)
    shutil.copytree("in", "other")
    Path("truth").mkdir()
    tifffile.imwrite("truth/00.tif", field[1])
    assert "in_00: has no mask" in run("segment", "in", "other", "--truth", "truth").stderr
    assert run("segment", "in", "other", "--save", "none").exit_code == 0
    assert sorted(results()) == ["in_00_w3_masks.tif", "other_00_w3_masks.tif"]


def test_an_image_keeps_its_results_when_a_namesake_comes_or_goes(run, images):
    images(2)
    run("segment", "in", "--save", "none")
    shutil.copytree("in", "other", ignore=shutil.ignore_patterns("01.tif"))
    assert run("segment", "in", "other", "--save", "rois").exit_code == 0
    before = times()
    assert sorted(before) == ["00", "01", "other_00"]
    for folder in ("other", "in"):
        assert run("segment", folder, "--save", "none").exit_code == 0
    assert times() == before and "other_00_w3_rois.zip" in results()


def test_moved_images_keep_their_results_and_others_may_not_take_them(run, images):
    images(2)
    run("segment", "in", "--save", "none")
    before = times()
    Path("in").rename("moved")
    assert run("segment", "moved", "--save", "none").exit_code == 0 and times() == before
    assert run("segment", "moved", "--save", "none", "--flips").exit_code == 0
    Path("moved/01.tif").replace("moved/00.tif")
    result = run("segment", "moved", "--save", "none")
    assert result.exit_code == 0 and "Results replaced" in result.stderr
    Path("moved").rename("in")
    Path("in/00.tif").write_bytes(Path("in/00.tif").read_bytes() + b"other")
    result = run("segment", "in", "--save", "none")
    assert result.exit_code == 2 and f"was made from {Path('moved/00.tif')}" in result.stderr


def test_a_failure_keeps_earlier_results_and_says_so(run, images):
    images(1)
    run("segment", "in")
    before, result = results(), run("segment", "in", "--channel", "7")
    assert result.exit_code == 1 and "results of an earlier run" in result.stderr
    assert results() == before and statuses() == ["failed"]


def test_a_full_disk_in_the_middle_of_a_stack_leaves_nothing_of_it(run, images, field, monkeypatch):
    images(2)
    tifffile.imwrite("in/00.tif", np.stack([field[0]] * 9), imagej=True, metadata={"axes": "TYX"})
    add = ResultWriter.add

    def failing(writer, plane, *others):
        if plane == 2:
            raise OSError("No space left")
        add(writer, plane, *others)

    monkeypatch.setattr(ResultWriter, "add", failing)
    result = run("segment", "in")
    assert result.exit_code == 1 and "00.tif: its results cannot be written" in result.stderr
    assert not list(Path("w3_results").rglob("00_w3*")) and statuses() == ["failed", "done"]


def test_the_next_file_is_read_while_one_is_written(run, images, monkeypatch):
    images(3)
    third_is_read, read, add = threading.Event(), Stack.read, ResultWriter.add

    def reading(stack, *others):
        if stack.path.name == "02.tif":
            third_is_read.set()
        return read(stack, *others)

    def waiting(*arguments):
        assert third_is_read.wait(20)
        add(*arguments)

    monkeypatch.setattr(Stack, "read", reading)
    monkeypatch.setattr(ResultWriter, "add", waiting)
    assert run("segment", "in").exit_code == 0


def test_ctrl_c_says_how_to_go_on(run, images, monkeypatch):
    def press_ctrl_c(*arguments):
        yield next(segment_here(*arguments))
        raise KeyboardInterrupt

    images(2)
    with monkeypatch.context() as patch:
        patch.setattr(folder_run, "segment_here", press_ctrl_c)
        result = run("segment", "in")
    assert result.exit_code == 130 and "Repeat the command" in result.stderr
    assert "results are kept" in run("segment", "in").stderr


def test_a_killed_run_carries_on(run, images):
    images(30)
    run("segment", "in", "-o", "unbroken", "--save", "all")
    with subprocess.Popen([*COMMAND, "in", "--save", "all"]) as process:
        wait_until(lambda: len(times()) >= 4)
        process.kill()
    finished = dict(sorted(times().items())[:3])
    # A kill may also come between an image's last file and the clearing of its drafts.
    Path("w3_results/.w3/00.drafts").mkdir(exist_ok=True)
    assert len(times()) < 30 and results().keys() < results("unbroken").keys()
    assert all(tifffile.imread(path).any() for path in Path("w3_results").glob("*.tif"))
    assert run("segment", "in", "--save", "all").exit_code == 0
    assert finished.items() <= times().items()
    assert results().keys() == results("unbroken").keys()
    assert not list(Path("w3_results").rglob("*.drafts"))


@pytest.mark.parametrize("first", [0, 1])
def test_shards_together_give_the_whole_run(run, images, first):
    images(7)
    Path("in/03.tif").write_bytes(Path("in/03.tif").read_bytes()[:5000])
    run("segment", "in", "-o", "whole")
    counts, exits = [], []
    for shard in range(first, first + 3):
        exits.append(run("segment", "in", "--shard", f"{shard}/3").exit_code)
        counts.append(7 - statuses().count("waiting"))
    assert sorted(np.diff([0, *counts])) == [2, 2, 3] and sorted(exits) == [0, 0, 1]
    assert results() == results("whole") and statuses() == statuses("whole")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(images, tmp_path):
    images(40)
    Path("in/03.tif").write_bytes(Path("in/03.tif").read_bytes()[:5000])
    dask, address_file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", address_file]
    Path("elsewhere").mkdir()
    with ExitStack() as processes:

        def start(command, log, **options):
            output = processes.enter_context(Path(log).open("w"))
            process = processes.enter_context(subprocess.Popen(command, stderr=output, **options))
            processes.callback(process.kill)
            return process

        local = start([*COMMAND, "in", "-o", "local", "--save", "all"], "local.log")
        start(
            [*dask, "scheduler", *common, "--port", "0", "--dashboard-address", "127.0.0.1:0"],
            "scheduler.log",
        )
        worker = [
            *dask,
            "worker",
            *common,
            "--no-nanny",
            "--nthreads",
            "2",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        workers = [start(worker, f"{number}.log", cwd="elsewhere") for number in range(2)]
        with Client(scheduler_file=address_file, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        remote = start([*COMMAND, "in", "--save", "all", "--scheduler", address], "remote.log")
        wait_until(lambda: len(times()) >= 5)
        workers[0].kill()
        assert len(times()) < 39
        assert (local.wait(120), remote.wait(120)) == (1, 1)
    # dask warns if the worker died between finishing an image and handing over its outcome.
    # A slow machine also gets lines of progress.
    lines = Path("remote.log").read_text().splitlines()
    (line,) = (line for line in lines if "Couldn't gather" not in line and "% done" not in line)
    assert "03.tif: cannot be read" in line
    assert results() == results("local") and statuses() == statuses("local")
    assert Path("1.log").read_text().count("Loading the keras-w3 model") == 1


def test_a_missing_dask_names_its_extra(run, images, monkeypatch):
    images(1)
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = run("segment", "in", "--scheduler", "tcp://127.0.0.1:1")
    assert result.exit_code == 2 and "keras-w3[dask]" in result.stderr
