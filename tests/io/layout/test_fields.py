import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from keras_w3.errors import InputError
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.images.stack import open_stack
from keras_w3.io.layout.fields import group_fields
from keras_w3.io.layout.pairing import find_truth
from keras_w3.io.layout.patterns import Pattern
from keras_w3.io.training_set import TrainingSet

PATTERN = "{well}_w{c}.tif"


def fields_in(folder, pattern):
    return group_fields(folder.glob("*.tif*"), Pattern(pattern))[0]


def write_stack(path, pixels, axes):
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata={"axes": axes})


@pytest.mark.parametrize("inside", ["", "Z", "T", "C", "TC"])
def test_axes_may_lie_in_the_names_or_in_the_files(tmp_path, rng, inside):
    pixels = rng.integers(0, 999, (2, 5, 3, 8, 9), np.uint16)
    outside = [axis for axis in "TZC" if axis not in inside]
    stem = "x" + "".join(f"_{{{axis.lower()}}}" for axis in outside)
    for place in np.ndindex(*(pixels.shape["TZC".index(axis)] for axis in outside)):
        at = dict(zip(map(str.lower, outside), place, strict=True))
        part = pixels[tuple(at.get(axis, slice(None)) for axis in "tzc")]
        write_stack(tmp_path / f"{stem.format(**at)}.tif", part, inside + "YX")
    (field,) = fields_in(tmp_path, stem + ".tif")
    with open_stack(field) as stack:
        read = [stack.read(plane, [0, 1, 2]) for plane in range(stack.planes)]
        assert (stack.axes, stack.shape) == ("TZYX", (2, 5, 8, 9))
    np.testing.assert_array_equal(read, np.moveaxis(pixels, 2, -1).reshape(10, 8, 9, 3))


def test_values_of_c_win_over_numbers(tmp_path):
    for c in range(3):
        tifffile.imwrite(tmp_path / f"A01_w{c}.tif", np.full((8, 8, 3), c, np.uint8))
    with open_stack(*fields_in(tmp_path, PATTERN)) as stack:
        chosen = ReadOptions("1,0").choose(stack)
        assert stack.read(0, chosen.channels)[0, 0].tolist() == [1, 0]
        assert ReadOptions.find(3, stack, "nuclei") == 2
        with pytest.raises(InputError, match=r"\(0, 1, 2\). Give `nuclei`"):
            ReadOptions.find("DAPI", stack, "nuclei")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: tifffile.imwrite(path, np.ones((9, 8), np.uint8)), "w2.tif: holds YX"),
        (lambda path: path.write_bytes(b"II*\0"), "w2.tif: cannot be read"),
        (Path.unlink, "w2.tif: cannot be read"),
    ],
)
def test_a_later_file_is_opened_only_when_read_and_is_then_named(tmp_path, spoil, message):
    for c in (1, 2):
        tifffile.imwrite(tmp_path / f"A01_w{c}.tif", np.ones((8, 8), np.uint8))
    (field,) = fields_in(tmp_path, PATTERN)
    spoil(tmp_path / "A01_w2.tif")
    with open_stack(field) as stack:
        assert stack.read(0, [0]).all()
        with pytest.raises(InputError, match=message):
            stack.read(0, [1])


def test_an_axis_cannot_be_in_both_the_names_and_the_files(tmp_path):
    for c in (1, 2):
        write_stack(tmp_path / f"A01_w{c}.tif", np.ones((2, 8, 8), np.uint8), "CYX")
    (field,) = fields_in(tmp_path, PATTERN)
    with pytest.raises(InputError, match=r"w1\.tif: has 2 channels of its own"), open_stack(field):
        pass


def test_an_operetta_index_gives_the_steps(tmp_path):
    entries = ""
    for t, z in np.ndindex(2, 3):
        tifffile.imwrite(tmp_path / f"p{z}sk{t}.tiff", np.ones((8, 8), np.uint8))
        entries += (
            f'<Image><URL>p{z}sk{t}.tiff</URL><PositionZ Unit="m">{2 * z}E-06</PositionZ>'
            f"<AbsTime>2022-12-19T10:{10 + 5 * t}:26.58+01:00</AbsTime></Image>"
        )
    (tmp_path / "Index.xml").write_text(f"<Images>{entries}</Images>")
    with open_stack(*fields_in(tmp_path, "p{z}sk{t}.tiff")) as stack:
        assert (stack.calibration.z, stack.calibration.t) == (2, 300)


@pytest.fixture
def plate(tmp_path, field):
    """A01 is annotated by its name and A02 by a file's. A03 lacks a channel."""
    image, labels = field
    folder = tmp_path / "plate"
    (folder / "day1").mkdir(parents=True)
    for name in ("A01_w1", "A01_w2", "A02_w1", "A02_w2", "A03_w1", "overview"):
        tifffile.imwrite(folder / "day1" / f"{name}.tif", image)
    for name in ("A01", "A02_w2", "A03"):
        tifffile.imwrite(folder / "day1" / f"{name}_masks.tif", labels.astype(np.uint16))
    return folder


def test_annotations_pair_with_a_field_by_its_name_or_a_files(plate):
    annotated = TrainingSet.given("data", plate, None, Pattern(PATTERN))
    planes = {each.name: each.plane.inputs for each in annotated.read(ReadOptions())}
    assert planes == {"A01": ("1", "2"), "A02": ("1", "2")}
    assert [path.name for path in annotated.left_out] == ["A03_w1.tif", "overview.tif"]
    fields = [each for each in fields_in(plate / "day1", "{well}_w{c:1}.tif") if not each.problem]
    truths = find_truth([each.as_own_file for each in fields], plate, fields)
    assert [path.name for path in truths.values()] == ["A01_masks.tif", "A02_w2_masks.tif"]
    shutil.copy(plate / "day1/A01_masks.tif", plate / "day1/A01_w1_masks.tif")
    with pytest.raises(InputError, match="both annotate"):
        TrainingSet.given("data", plate, None, Pattern(PATTERN))


def test_planes_of_a_volume_share_their_z_stack(rng):
    image, labels = rng.random((2, 3, 20, 20)), np.zeros((2, 3, 20, 20), int)
    labels[:, 1:, 3:9, 3:9] = 1
    planes = list(TrainingSet.given("data", (image, labels), "TZYX").read(ReadOptions()))
    assert planes[0].z_stack is planes[1].z_stack is not planes[2].z_stack
    np.testing.assert_allclose(np.stack(list(planes[2].z_stack()))[..., 0], image[1])


def test_inspect_gives_the_pattern_and_takes_it(run, plate):
    assert f'give --pattern "{PATTERN}"' in run("inspect", plate).output
    result = run("inspect", plate, "--pattern", PATTERN)
    assert result.exit_code == 0 and "lacks the file A03_w2.tif" in result.output
    assert "w3_inspect: 2" in result.output


def test_suggest_names_its_files_after_the_fields(run, plate, field):
    only_one = np.where(field[1] == 1, 1, 0).astype(np.uint16)
    tifffile.imwrite(plate / "day1/A01_masks.tif", only_one)
    result = run("suggest", plate, "--pattern", PATTERN, "--channel", 2, "-o", "next")
    assert result.exit_code == 0 and "lacks the file A03_w2.tif" in result.output
    assert Path("next/A01_w3_suggestions.zip").exists()
