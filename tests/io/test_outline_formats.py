"""Outlines from LabelMe, COCO and napari, and QuPath's under the suffix .json."""

import base64
import json

import imagecodecs
import numpy as np
import pytest
import tifffile

from keras_w3 import InputError, evaluate
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import TrainingSet
from tests.support.grids import grid
from tests.support.shapes import box, feature


def read_all(folder):
    planes = TrainingSet.given("data", folder, None).read(ReadOptions.given(("1",), None))
    return {each.name: each.annotation for each in planes}


def write_image(path, shape=(3, 6), axes="YX"):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, np.zeros(shape, np.uint8), imagej=True, metadata={"axes": axes})


def read(folder, name, content, shape=(3, 6)):
    write_image(folder / "x.tif", shape)
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_all(folder)["x"].labels


def shape(kind, points, label="cell", **more):
    return {"label": label, "points": points, "shape_type": kind, **more}


def coco(*segmentations, names=("x.tif",)):
    """A segmentation may be a pair, with further keys of its annotation."""
    pairs = [each if isinstance(each, tuple) else (each, {}) for each in segmentations]
    return {
        "images": [{"id": n, "file_name": x, "height": 3, "width": 6} for n, x in enumerate(names)],
        "categories": [{"id": 1, "name": "cell"}, {"id": 2, "name": "Ignore"}],
        "annotations": [
            {"image_id": 0, "category_id": 1, "segmentation": found, **more}
            for found, more in pairs
        ],
    }


def flat(*corners):
    return np.ravel(box(*corners)).tolist()


def napari(*shapes):
    rows = [
        ",".join(map(str, [index, kind, number, *vertex]))
        for index, (kind, vertices) in enumerate(shapes)
        for number, vertex in enumerate(vertices)
    ]
    axes = [f"axis-{axis}" for axis in range(len(shapes[0][1][0]))]
    return "\n".join([",".join(["index", "shape-type", "vertex-index", *axes]), *rows])


PAINTED = base64.b64encode(imagecodecs.png_encode(grid("11 1.").astype(np.uint8))).decode()
GROUP = [shape("polygon", box(x, 0, x + 2, 1), group_id=7) for x in (0, 1, 4)]
CROWD = ({"size": [3, 6], "counts": [3, 9, 6]}, {"iscrowd": 1})


@pytest.mark.parametrize("name", ["x.json", "x.tif.json"])
def test_geojson_under_another_suffix(tmp_path, name):
    labels = read(tmp_path, name, [feature([box(1, 0, 3, 2)])])
    assert np.array_equal(labels, grid(".11... .11... ......"))


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([shape(None, box(1, 0, 3, 2)), shape("point", [[5, 1]])], ".11... .11... ......"),
        ([shape("rectangle", [[3, 2], [1, 0]])], ".11... .11... ......"),
        ([shape("circle", [[1.5, 1.5], [2.7, 1.5]])], ".1.... 111... .1...."),
        ([shape("mask", [[3, 1], [4, 2]], mask=PAINTED)], "...... ...11. ...1.."),
        ([*GROUP, shape("polygon", box(0, 2, 2, 3), "__ignore__")], "111.11 ...... ??...."),
    ],
)
def test_labelme(tmp_path, shapes, expected):
    assert np.array_equal(read(tmp_path, "x.json", {"shapes": shapes}), grid(expected))


@pytest.mark.parametrize(
    ("segmentations", "expected"),
    [
        ([[flat(0, 0, 2, 1), flat(1, 0, 3, 1)], [flat(4, 1, 6, 3)]], "111... ....22 ....22"),
        ([{"size": [3, 6], "counts": [4, 2, 1, 1, 10]}], "...... .11... .1...."),
        ([{"size": [3, 6], "counts": "421O9"}], "...... .11... .1...."),
        ([{"size": [3, 6], "counts": "a01"}], "...... ...... .....1"),
        ([[flat(0, 0, 2, 1)], CROWD], "11??.. .???.. .???.."),
        ([CROWD], ".111.. .111.. .111.."),
        ([[flat(0, 0, 1, 1)], ([flat(4, 0, 6, 1)], {"category_id": 2})], "1...?? ...... ......"),
    ],
)
def test_coco(tmp_path, segmentations, expected):
    assert np.array_equal(read(tmp_path, "all.json", coco(*segmentations)), grid(expected))


def test_one_coco_file_serves_many_images_and_evaluate(tmp_path):
    names = ["C:\\work\\day1\\x.tif", "C:\\work\\day2\\x.tif", "y.png"]
    content = coco(*(([flat(n, 0, n + 1, 3)], {"image_id": n}) for n in range(3)), names=names)
    for name in ("day1/x", "day2/x", "y"):
        write_image(tmp_path / f"images/{name}.tif")
    (truth := tmp_path / "instances.json").write_text(json.dumps(content))
    found = {name: each.labels for name, each in read_all(tmp_path).items()}
    assert {name: found[name].argmax() for name in found} == {"day1_x": 0, "day2_x": 1, "y": 2}
    (out := tmp_path / "out").mkdir()
    for name, labels in found.items():
        tifffile.imwrite(out / f"{name}_w3_masks.tif", labels)
    assert evaluate(out, truth)["tp"] == evaluate(out, tmp_path)["tp"] == 3
    assert evaluate(out / "y_w3_masks.tif", truth)["tp"] == 1


def test_napari_has_rows_first_and_whole_numbers_at_centres(tmp_path):
    table = napari(
        ("rectangle", box(-0.4, 3.6, 1.4, 5.4)[:4]),
        ("ellipse", box(-0.2, -0.2, 2.2, 2.2)[:4]),
        ("path", box(0, 0, 2, 5)),
    )
    assert np.array_equal(read(tmp_path, "x.csv", table), grid(".2..11 222.11 .2...."))


@pytest.mark.parametrize(
    ("axes", "leading", "name"),
    [
        ("ZYX", [1], "x_z2"),
        ("CYX", [1], "x"),
        ("TCYX", [1], "x_t2"),
        ("TCYX", [0, 1], "x_t1"),
        ("TZCYX", [1, 0], "x_t2_z1"),
        ("TZCYX", [0, 1, 1], "x_t1_z2"),
    ],
)
def test_napari_shapes_find_their_plane(tmp_path, axes, leading, name):
    write_image(tmp_path / "x.tif", (*[2] * len(axes[:-2]), 3, 6), axes)
    (tmp_path / "x.csv").write_text(napari(("polygon", [leading + at for at in box(0, 0, 2, 2)])))
    assert list(read_all(tmp_path)) == [name]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.json", {"shapes": GROUP, "imageHeight": 6, "imageWidth": 12}, "6×3 pixels but.* 12×6"),
        ("x.json", {"shapes": [shape("blob", [[0, 0]])]}, "x.json: .*'blob' is not a"),
        ("x.json", '{"shapes": [', "x.json cannot be read"),
        ("x.json", {"exposure": 3}, "x.json cannot be read as GeoJSON"),
        ("all.json", coco([]), "x.tif: annotation 1 has no outline"),
        ("all.json", coco({"size": [3, 6], "counts": [4, 2]}), "its stated size"),
        ("all.json", coco(names=["x.tif", "x.tif"]), "twice"),
        ("x.csv", napari(("polygon", box(0, 0, 2, 2))).replace(",", ";"), "again from napari"),
        ("x.csv", "index,axis-0,axis-1\n0,1,1", "x.csv is not a napari Shapes"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)


def test_metadata_and_measurements_are_no_annotations(tmp_path, caplog):
    (tmp_path / "x.json").write_text('{"type": "confocal", "shapes": 3}')
    (tmp_path / "x.csv").write_text("label,area\n1,20")
    assert read(tmp_path, "x.geojson", [feature([box(1, 0, 3, 2)])]).max() == 1
    assert not caplog.text
