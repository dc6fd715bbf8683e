import shutil
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from keras_w3 import InputError, evaluate
from keras_w3.io.annotations.masks import read_labels, require_one_value_per_cell
from keras_w3.io.atomic import replacing
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.listing import find_images
from keras_w3.io.layout.names import distinct_names
from keras_w3.io.layout.pairing import find_training_pairs, pair_predictions
from tests.support.grids import grid

PIXELS = np.random.default_rng(0).integers(0, 65535, (40, 50), np.uint16)
BYTES = (PIXELS >> 8).astype(np.uint8)
PALETTE = np.arange(256, dtype=np.uint16) * np.array([[0], [1], [1]], np.uint16)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names(folder, paths):
    return [path.relative_to(folder).as_posix() for path in paths]


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (PIXELS, {"byteorder": ">"}, PIXELS),
        (PIXELS, {"compression": "lzw"}, PIXELS),
        (PIXELS, {"bigtiff": True, "tile": (16, 16)}, PIXELS),
        (PIXELS[None, None], {}, PIXELS),
        (PIXELS[:1], {}, PIXELS[:1]),
        (BYTES, {"photometric": "palette", "colormap": PALETTE * 257}, BYTES),
        (np.dstack([BYTES] * 4), {"photometric": "rgb"}, np.dstack([BYTES] * 3)),
        (np.stack([BYTES] * 3), {"photometric": "rgb"}, np.dstack([BYTES] * 3)),
        (np.dstack([BYTES] * 2), {"photometric": "minisblack", "extrasamples": [2]}, BYTES),
    ],
)
def test_tiff_flavours(tmp_path, stored, options, expected):
    tifffile.imwrite(tmp_path / "a.TIF", stored, **options)
    assert np.array_equal(read_image(tmp_path / "a.TIF").pixels, expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("pixels", [PIXELS, BYTES])
def test_png_keeps_all_bits(tmp_path, pixels, channels):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([pixels] * channels)))
    assert (np.atleast_3d(read_image(tmp_path / "a.png").pixels) == pixels[..., None]).all()


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg"])
@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_a_cut_off_file_is_named(tmp_path, name, share):
    path = tmp_path / name
    Image.fromarray(BYTES).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read_image(path)


def test_a_huge_header_is_refused_unread(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, BYTES, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        offsets = [tiff.pages.first.tags[tag].valueoffset for tag in ("ImageWidth", "ImageLength")]
    data = bytearray(path.read_bytes())
    for offset in offsets:
        struct.pack_into("<I", data, offset, 1_000_000)
    path.write_bytes(data)
    with pytest.raises(InputError, match="more than 2,000,000,000 pixels"):
        read_image(path)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, 0.25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm"}}, 0.65),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (72 / 2.54,) * 2, "resolutionunit": "centimeter"}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 25_400 / 150}}, None),
        ({"resolution": (2e4, 2e4), "resolutionunit": "centimeter"}, 0.5),
        (
            {
                "description": "ImageJ=1.53\nunit=um\n",
                "metadata": None,
                "resolution": (2e4, 2e4),
                "resolutionunit": 3,
            },
            0.5,
        ),
        ({"imagej": True}, None),
    ],
)
def test_pixel_size(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", BYTES, **options)
    assert read_image(tmp_path / "a.tif").pixel_size == pytest.approx(size)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (grid("11.2?").astype(np.float32), "11.2?"),
        (grid("11.2?") * 1_000_000_000, "11.2?"),
        (np.array([[0, 0, 0], [0, 9, 0], [9, 0, 0]], np.uint8)[grid("11.22")], "11.22"),
        (grid("11.11").astype(np.uint8) * 255, "11.22"),
        (grid("11.11").astype(bool), "11.22"),
        (grid("77.77"), "11.22"),
        (np.array([[255] * 3, [0, 9, 0], [9, 0, 0]], np.uint8)[grid("11.22")], "11.22"),
    ],
)
def test_mask_flavours(tmp_path, stored, expected):
    tifffile.imwrite(tmp_path / "a.tif", stored)
    assert np.array_equal(read_labels(tmp_path / "a.tif"), grid(expected))


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_only_images_are_found(tmp_path):
    images = ["Cell_Mask.tif", "a.TIF", "day 2/é [1].v2.ome.tiff"]
    clutter = [
        "._a.TIF",
        "Thumbs.db",
        "notes.txt",
        "a_masks.png",
        "a_mask.png",
        "masks/a.tif",
        ".trash/b.tif",
    ]
    touch(tmp_path, *images, *clutter, "w3_results/a_w3_masks.tif", "w3_results/a_w3_overlay.png")
    assert names(tmp_path, find_images([tmp_path, tmp_path / "a.TIF"]).images) == images


@pytest.mark.parametrize(
    "expected",
    [
        {"a.tif": "a_tif", "a.png": "a_png", "b.tif": "b"},
        {"a.tif": "a_tif", "A.ome.tif": "A_ome_tif"},
        {"a.tif": "a", "sub/a.tif": "sub_a"},
        {"1/x/a.tif": "1_x_a", "2/x/a.tif": "2_x_a"},
    ],
)
def test_images_of_one_name_get_results_of_two(tmp_path, expected):
    found = distinct_names([tmp_path / name for name in expected])
    assert list(found.values()) == list(expected.values())


def test_names_that_stay_alike_are_refused(tmp_path):
    with pytest.raises(InputError, match="same name"):
        distinct_names([tmp_path / "a.tif", tmp_path / "a.TIF"])


def test_a_zarr_folder_is_one_image(tmp_path):
    touch(tmp_path, "a.ome.zarr/0/0.png", "b.tif")
    assert names(tmp_path, find_images([tmp_path]).images) == ["a.ome.zarr", "b.tif"]
    assert names(tmp_path, find_images([tmp_path / "a.ome.zarr"]).images) == ["a.ome.zarr"]


def test_the_series_of_a_file_pair_with_numbered_annotations(tmp_path):
    touch(tmp_path, "x.lif", "x_s1.zip", "x_s3_masks.tif", "y.tif", "y.zip", "y_s1.tif", "y_s1.zip")
    assert [names(tmp_path, found) for found in find_training_pairs(tmp_path)] == [
        ["x.lif", "x_s1.zip"],
        ["x.lif", "x_s3_masks.tif"],
        ["y.tif", "y.zip"],
        ["y_s1.tif", "y_s1.zip"],
    ]


@pytest.mark.parametrize(
    "pair",
    [
        ["images/x.1.ome.tif", "masks/x.1.png"],
        ["Images/x.tif", "Masks/x_masks.tif"],
        ["images/\u00e9.tif", "masks/e\u0301.tif"],
        ["images/day 2/x.tif", "masks/day 2/x.tif"],
        ["x.tif", "x_masks.png"],
        ["x.tif", "x_mask.png"],
        ["x_img.tif", "x_masks.tif"],
        ["x.tif", "x.zip"],
        ["x.tif", "x.roi"],
        ["Cell_Mask.tif", "Cell_Mask.zip"],
        ["x_img.tif", "x_rois.ZIP"],
        ["x.1.ome.tif", "x.1.ome.tif.geojson"],
        ["images/x.tif", "images/x_RoiSet.zip"],
        ["images/x.tif", "masks/x.geojson"],
        ["images/x.tif", "rois/x.zip"],
        ["day 1/x.tif", "day 1/RoiSet.zip"],
    ],
)
def test_training_pairs(tmp_path, pair):
    touch(tmp_path, *pair, "x_w3_masks.tif", "x_w3_rois.zip")
    assert [names(tmp_path, found) for found in find_training_pairs(tmp_path)] == [pair]


def test_challenge_sequences_share_frame_names_and_annotate_few(tmp_path):
    pairs = [[f"{n}/t001.tif", f"{n}_GT/SEG/man_seg001.tif"] for n in ("01", "02")]
    touch(tmp_path, *pairs[0], *pairs[1], "01/t000.tif", "01_GT/TRA/man_track000.tif")
    assert [names(tmp_path, found) for found in find_training_pairs(tmp_path)] == pairs
    touch(tmp_path, "out/t000_w3_masks.tif", "out/t001_w3_masks.tif")
    folders = tmp_path / "out", tmp_path / "01_GT/SEG"
    assert list(pair_predictions(*folders, partial=True)) == ["t001"]
    with pytest.raises(InputError, match=r"t000_w3_masks\.tif: has no mask"):
        pair_predictions(*folders)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["x.tif", "x.zip", "x_masks.png"], "both annotate"),
        (["x.tif", "y.tif", "RoiSet.zip"], "x.tif: has no mask.* x.zip"),
        (["x.tif", "y.tif", "x.zip"], "y.tif: has no mask"),
        (["x.tif", "x_seg.npy", "._x.roi"], "x.tif: has no mask"),
    ],
)
def test_unclear_pairs_are_refused(tmp_path, files, cause):
    touch(tmp_path, *files)
    with pytest.raises(InputError, match=cause):
        find_training_pairs(tmp_path)


def test_masks_win_over_the_rois_and_archives_kept_beside_them(tmp_path):
    touch(tmp_path, "images/x.tif", "masks/x.tif", "rois/x.zip", "out/x_w3_masks.tif")
    shutil.make_archive(tmp_path / "backup", "zip", tmp_path / "images")
    assert find_training_pairs(tmp_path)[0][1] == tmp_path / "masks/x.tif"
    assert pair_predictions(tmp_path / "out", tmp_path)["x"][1] == tmp_path / "masks/x.tif"


def test_an_image_with_outlines_is_not_its_own_truth(tmp_path):
    touch(tmp_path, "in/x_img.tif", "in/x_rois.zip", "x_img_w3_masks.tif")
    assert pair_predictions(tmp_path, tmp_path / "in")["x_img"][1].name == "x_rois.zip"


def test_an_unannotated_image_among_outlines_is_not_taken_for_truth(tmp_path):
    touch(tmp_path, "in/x.tif", "in/x.zip", "in/y.tif", "x_w3_masks.tif", "y_w3_masks.tif")
    assert list(pair_predictions(tmp_path, tmp_path / "in", partial=True)) == ["x"]


def test_predictions_beside_images_and_annotations_are_told_apart(tmp_path):
    touch(tmp_path, "x.tif", "x_masks.tif", "x_w3_masks.tif", "x_w3_overlay.png")
    assert names(tmp_path, pair_predictions(tmp_path, tmp_path)["x"]) == [
        "x_w3_masks.tif",
        "x_masks.tif",
    ]


def test_predictions_win_over_a_masks_folder_beside_them(tmp_path):
    touch(tmp_path, "x_w3_masks.tif", "masks/x.tif")
    pair = pair_predictions(tmp_path, tmp_path / "masks")["x"]
    assert names(tmp_path, pair) == ["x_w3_masks.tif", "masks/x.tif"]


def test_linked_folders_are_followed(tmp_path):
    touch(tmp_path, "in/a.tif", "elsewhere/b.tif")
    (tmp_path / "in/link").symlink_to(tmp_path / "elsewhere")
    assert names(tmp_path, find_images([tmp_path / "in"]).images) == ["in/a.tif", "in/link/b.tif"]


def test_a_class_map_is_not_taken_for_cells(tmp_path):
    require_one_value_per_cell(grid("111.1.22?33"), tmp_path)
    with pytest.raises(InputError, match="scattered"):
        require_one_value_per_cell(grid("212121212 111111111"), tmp_path)


def test_a_real_palette_mask(real_files):
    files = real_files / "files"
    masks = [files / f"usiigaci_set18_{kind}.png" for kind in ("labeled", "instances_ids")]
    assert evaluate(*masks)["tp"] == 52


@pytest.mark.parametrize(
    ("image", "annotation"),
    [
        ("images/{}/x.tif", "masks/{}/x.tif"),
        ("{}/x_img.tif", "{}/x_masks.png"),
        ("{}/x.tif", "{}/RoiSet.zip"),
    ],
)
def test_namesakes_pair_by_their_subfolders(tmp_path, image, annotation):
    pairs = [[image.format(day), annotation.format(day)] for day in ("day1", "day2")]
    touch(tmp_path, *pairs[0], *pairs[1])
    assert [names(tmp_path, found) for found in find_training_pairs(tmp_path)] == pairs


def test_every_file_that_is_passed_over_has_its_reason(tmp_path):
    reasons = {
        "Cell_Mask.tif": "named as the mask of another image",
        "Cell_w3_cells.csv": "written by keras-w3",
        "m/1/saved_model.pb": "part of a model",
        "masks/Cell.tif": "in a folder called masks",
        "notes.txt": "of no known image format",
        "x_masks.png": "named as a mask",
    }
    touch(tmp_path, "Cell.tif", "m/1/training.png", *reasons)
    passed_over = find_images([tmp_path]).passed_over
    assert dict(zip(names(tmp_path, passed_over), passed_over.values(), strict=True)) == reasons
    named = find_images([tmp_path, tmp_path / "Cell_Mask.tif"])
    assert len(named.images) == 2 and len(named.passed_over) == len(reasons) - 1
