import csv
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import keras_w3
from keras_w3.cli.main import main
from keras_w3.cli.terminal import with_flags
from tests.support.paths import EXAMPLES, ROOT


@pytest.fixture(autouse=True)
def data(run):
    shutil.copytree(EXAMPLES, "data")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(run, words, status, *named):
    before = contents()
    result = run(*words.split())
    assert result.exit_code == status
    (line,) = result.stderr.splitlines()
    assert all(name in line for name in named), line
    assert contents() == before


def test_segment_works_with_no_options_and_is_quiet():
    command = [sys.executable, "-m", "keras_w3", "segment", "data/images"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "3 of 3 images" in result.stdout
    assert keras_w3.evaluate("w3_results", "data")["pq"] > 0.75
    assert Image.open("w3_results/nuclei_2_w3_overlay.png").size == (320, 256)


def test_segment_and_evaluate_give_the_same_scores(run):
    scored = run("segment", "data", "--truth", "data/masks", "--json", "--save", "probabilities")
    assert json.loads(scored.stdout) == json.loads(
        run("evaluate", "w3_results", "data", "--json").stdout
    )
    assert tifffile.imread("w3_results/nuclei_2_w3_probabilities.tif").shape == (3, 256, 320)
    rows = csv.DictReader(run("evaluate", "w3_results", "data", "--csv").stdout.splitlines())
    assert [row["image"] for row in rows] == ["nuclei_1", "nuclei_2", "nuclei_3", "(pooled)"]
    assert "Mistakes:" in run("evaluate", "w3_results", "data", "--draw", "drawn").stdout
    assert len(list(Path("drawn").glob("*_w3_mistakes.png"))) == 3


def test_namesakes_are_scored_by_their_subfolders(run):
    for kind in ("images", "masks"):
        for day in "12":
            Path(f"days/{kind}/day{day}").mkdir(parents=True)
            shutil.copy(f"data/{kind}/nuclei_{day}.tif", f"days/{kind}/day{day}/x.tif")
    scores = json.loads(run("segment", "days", "--truth", "days", "--json").stdout)
    assert min(scores["images"][name]["pq"] for name in ("day1_x", "day2_x")) > 0.7
    assert json.loads(run("evaluate", "w3_results", "days/masks", "--json").stdout) == scores
    assert_refused(run, "segment days --truth data", 1, "Error: day1_x: has no mask")


def test_suggestions_among_the_annotations_are_no_truth(run):
    shutil.copytree("data/masks", "found")
    Path("data/nuclei_1_w3_suggestions.geojson").write_text("[]")
    assert json.loads(run("evaluate", "found", "data", "--json").stdout)["pq"] == 1


def test_raw_images_are_no_truth(run):
    assert_refused(run, "evaluate data/masks data/images", 1, "nuclei_1.tif", "scattered")


def test_the_model_of_an_unfinished_fit_asks_to_resume(run):
    Path("model").mkdir()
    Path("model/checkpoint.npz").touch()
    assert_refused(run, "segment data -m model", 2, "--resume")


def test_cells_found_on_a_blank_plane_of_the_truth_are_pointed_out(run):
    found = np.ones((2, 5, 6), np.int16)
    tifffile.imwrite("found.tif", found)
    tifffile.imwrite("blank.tif", found * np.int16([[[1]], [[0]]]))
    tifffile.imwrite("marked.tif", found * np.int16([[[1]], [[-1]]]))
    blank, marked = (
        run("evaluate", "found.tif", f"{n}.tif", "--json") for n in ("blank", "marked")
    )
    assert json.loads(blank.stdout)["fp"] == 1 and "in 1 of 2 planes" in blank.stderr
    assert json.loads(marked.stdout)["fp"] == 0 and not marked.stderr
    assert "count as false" not in run("evaluate", "found.tif", "blank.tif", "--partial").stderr


def test_a_models_plots_are_no_images(run, shipped):
    shutil.copytree(shipped.path, "data/images/my_model/1")
    shutil.copy("data/masks/nuclei_1.tif", "data/images/my_model/1/training.png")
    assert run("inspect", "data").exit_code == 0


def test_any_command_ends_with_130_after_ctrl_c(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("keras_w3.inspection.survey.survey_folder", interrupt)
    assert run("inspect", "data").exit_code == 130


def test_flips_reach_the_model(run, shipped):
    assert run("segment", "data/images/nuclei_2.tif", "--flips").exit_code == 0
    image, labels = map(
        tifffile.imread, ("data/images/nuclei_2.tif", "w3_results/nuclei_2_w3_masks.tif")
    )
    assert np.array_equal(labels, shipped.segment(image, flips=True))
    assert not np.array_equal(labels, shipped.segment(image))


def test_a_bad_file_is_named_and_the_others_are_done(run):
    broken = Path("data/images/nuclei_2.tif")
    broken.write_bytes(broken.read_bytes()[:5000])
    result = run("segment", "data/images")
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    assert "nuclei_2.tif: cannot be read" in line
    assert len(list(Path("w3_results").glob("*_masks.tif"))) == 2


def test_a_rerun_replaces_only_its_own_results(run):
    shutil.copytree("data", "other")
    assert [run("segment", "data").exit_code for _ in range(2)] == [0, 0]
    assert_refused(run, "segment other", 2, "nuclei_1_w3_masks.tif", "--overwrite")
    path = "w3_results/nuclei_3_w3_masks.tif"
    tifffile.imwrite(path, tifffile.imread(path)[::-1])
    assert_refused(run, "segment data", 2, "nuclei_3_w3_masks.tif", "edited")
    assert run("segment", "other", "--overwrite").exit_code == 0


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("segment nowhere", "nowhere"),
        ("segment data/masks", "no images"),
        ("segment data -m nowhere", "nowhere"),
        ("segment data -m data", "not a model"),
        ("segment data --save flows", "flows"),
        ("segment data --axes ZZYX", "ZZYX"),
        ("segment data --tile 8", "tile"),
        ("segment data --shard 3/2", "3/2"),
        ("segment data --shard 1", "I/N"),
        ("segment data --json", "--truth"),
        ("segment data -o data/images/nuclei_1.tif", "is a file"),
        ("segment data -o data/masks --truth data", "annotations"),
        ("evaluate nowhere data", "nowhere"),
        ("evaluate data nowhere", "nowhere"),
        ("fit nowhere -o m", "nowhere"),
        ("fit data -o m --from nowhere", "nowhere"),
        ("fit data -o m --val nowhere", "nowhere"),
        ("fit data -o m --minutes 1 --steps 5", "not both"),
        ("fit data -o m --minutes nan", "minutes"),
        ("fit data -o data/images/nuclei_1.tif", "is a file"),
        ("inspect nowhere", "nowhere"),
        ("inspect data -o data/images/nuclei_1.tif", "is a file"),
        ("export nowhere -o m", "nowhere"),
    ],
)
def test_wrong_usage(run, words, named):
    assert_refused(run, words, 2, named)


def test_an_image_without_its_mask(run):
    shutil.copytree("data/masks", "complete")
    Path("data/masks/nuclei_2.tif").unlink()
    for words in ("fit data -o m", "segment data --truth data", "evaluate complete data"):
        assert_refused(run, words, 1, "nuclei_2.tif", "no mask")
    assert_refused(run, "evaluate data complete", 1, "nuclei_2.tif", "no prediction")


def test_masks_that_cannot_be_trained_on(run):
    tifffile.imwrite("data/masks/nuclei_1.tif", np.ones((9, 7), np.uint8))
    named = ["images/nuclei_1.tif", "masks/nuclei_1.tif", "7×9"]
    assert_refused(run, "fit data -o m", 1, *named)
    for image in Path("data/images").iterdir():
        tifffile.imwrite(Path("data/masks", image.name), 0 * tifffile.imread(image))
    assert_refused(run, "fit data -o m", 1, "no mask holds a cell")


def test_damaged_and_newer_models(run, shipped):
    shutil.copytree(shipped.path, "m/1")
    assert_refused(run, "fit data -o m --resume", 2, "finished")
    assert_refused(run, "fit data -o m/1", 2, "folder above")
    for name, words in [
        ("saved_model.pb", "segment data -m m"),
        ("network.keras", "fit data -o n --from m"),
    ]:
        Path("m/1", name).write_bytes(Path("m/1", name).read_bytes()[:1000])
        assert_refused(run, words, 2, "damaged")
    Path("m/1/model.json").write_text('{"format_version": 99}')
    assert_refused(run, "segment data -m m", 2, "Upgrade")


@pytest.mark.parametrize("words", ["--help", "fit --help", "evaluate data data", "inspect data"])
def test_tensorflow_is_not_imported_without_need(words):
    command = [sys.executable, "-X", "importtime", "-m", "keras_w3", *words.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports and "tensorflow" not in imports


@pytest.mark.parametrize(
    ("script", "printed"), [("segment_array.py", "PQ 0."), ("own_model.py", "loss")]
)
def test_example_scripts(script, printed, capsys):
    runpy.run_path(str(ROOT / "examples" / script))
    assert printed in capsys.readouterr().out


def test_a_run_says_what_it_passed_over(run):
    shutil.copy("data/images/nuclei_1.tif", "data/images/nuclei_1_Mask.tif")
    (line,) = run("segment", "data/images").stderr.splitlines()
    assert "mask of another image" in line and "nuclei_1_Mask.tif" in line


def test_messages_name_options_and_not_python_arguments(run):
    tifffile.imwrite("stack.tif", np.zeros((2, 40, 50), np.uint8))
    message = run("segment", "stack.tif").stderr
    assert "Give --axes with" in message and "such as --axes ZYX:" in message
    assert "or add --overwrite." in with_flags("or add `overwrite=True`.", main)
    assert with_flags("`start` of `x`.tif", main) == "--from of `x`.tif"
