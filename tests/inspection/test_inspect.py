import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from keras_w3.inspection.pictures import CLASS_COLOURS, MARGIN, MAX_SIDE, MIN_PANEL_WIDTH
from keras_w3.supervision.classes import three_classes
from tests.support.grids import grid
from tests.support.paths import EXAMPLES
from tests.support.shapes import box, feature, write_geojson

MASK = "data/masks/nuclei_1.tif"


@pytest.fixture
def data(run):
    shutil.copytree(EXAMPLES, "data")


def write_pair(stem, labels):
    Path(stem).parent.mkdir(exist_ok=True)
    tifffile.imwrite(f"{stem}.tif", np.float32(labels > 0))
    tifffile.imwrite(f"{stem}_masks.tif", labels)


def test_the_figures_and_classes_of_a_known_image(run):
    labels = grid("12.3 ...? 4...").repeat(20, axis=0).repeat(20, axis=1)
    write_pair("data/x", labels)
    result = run("inspect", "data", "-o", "data")
    assert result.exit_code == 0
    assert " ".join(result.stdout.splitlines()[1].split()) == "x x_masks.tif 80×60 4 23 50% 33% 8%"
    middle = np.array(Image.open("data/x_w3_inspect.png"))[MARGIN:, MIN_PANEL_WIDTH + MARGIN :]
    assert np.array_equal(middle[:, :80], CLASS_COLOURS[three_classes(labels)])
    assert run("inspect", "data", "-o", "data").stdout == result.stdout


def test_clean_data_raises_no_doubt(run, data):
    result = run("inspect", "data")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "Nothing looks odd" in result.stdout
    assert len(list(Path("w3_inspect").iterdir())) == 3


def with_speck(labels):
    labels[100, 100] = 99
    return labels


def with_giant(labels):
    labels[:100, :100] = 99
    return labels


@pytest.mark.parametrize(
    ("spoil", "remark"),
    [
        (np.flipud, "upside down"),
        (np.transpose, "x and y swapped"),
        (np.zeros_like, "no cell"),
        (np.sign, "one value for all cells"),
        (lambda labels: np.where(labels == 9, 1, labels), "several pieces: 1"),
        (lambda labels: labels * ~ndimage.binary_erosion(labels == 9), "hollow cells: 1"),
        (lambda _: tifffile.imread("data/masks/nuclei_3.tif"), "exactly the cells of"),
        (with_speck, "specks: 1"),
        (with_giant, "very large cells: 1, such as at x=0, y=0"),
    ],
)
def test_suspect_masks(run, data, spoil, remark):
    tifffile.imwrite(MASK, spoil(tifffile.imread(MASK)))
    result = run("inspect", "data")
    assert result.exit_code == 0
    assert any(str(Path(MASK)) in line and remark in line for line in result.stdout.splitlines())


def test_every_fault_is_listed_and_the_rest_is_still_shown(run, data):
    Path(MASK).rename("data/masks/other.tif")
    tifffile.imwrite("data/masks/nuclei_2.tif", np.ones((9, 7), np.uint8))
    result = run("inspect", "data")
    assert result.exit_code == 1
    unannotated, mismatched = result.stderr.splitlines()
    assert "nuclei_1.tif: has no mask" in unannotated and "7×9" in mismatched
    assert "other.tif: has no image" in result.stdout
    assert [path.name for path in Path("w3_inspect").iterdir()] == ["nuclei_3_w3_inspect.png"]


def test_a_large_image_is_shown_where_its_outlines_are(run):
    tifffile.imwrite("x.tif", np.zeros((100, 3000), np.uint8))
    write_geojson(Path("x.geojson"), [feature([box(2900, 20, 2952, 72)])])
    assert "rescales the images by 0.44" in run("inspect", ".").stdout
    picture = np.array(Image.open("w3_inspect/x_w3_inspect.png"))
    assert picture.shape[1] == 3 * MAX_SIDE + 2 * MARGIN
    assert (picture == CLASS_COLOURS[1]).all(axis=-1).sum() == pytest.approx(23**2, rel=0.1)


def test_a_folder_without_a_cell_fails(run):
    write_pair("data/x", grid("..?"))
    result = run("inspect", "data")
    assert result.exit_code == 1 and "no mask holds a cell" in result.stderr
