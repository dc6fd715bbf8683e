"""Axes, channels and calibration, from each kind of file."""

import shutil
import sys

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from keras_w3 import InputError
from keras_w3.arguments import as_channels
from keras_w3.io.images.calibration import Calibration
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.images.formats.opening import open_series
from keras_w3.io.images.planes import read_image
from keras_w3.io.images.stack import open_stack
from keras_w3.io.layout.pairing import pair_training_folder
from tests.support.vendor_files import write_czi, write_lif, write_ome_set, write_zarr

TZCYX = np.random.default_rng(0).integers(0, 65535, (2, 3, 2, 6, 7), np.uint16)
FIELD = np.random.default_rng(1).integers(1, 255, (30, 50), np.uint8)


def read_all(path, series=None, axes=None):
    """Return the axes of the labels, and the pixels as [planes, C, H, W]."""
    with open_stack(path, series, axes) as stack:
        channels = range(len(stack.channel_names))
        planes = [stack.read(plane, channels) for plane in range(stack.planes)]
        return stack.axes, np.moveaxis(planes, -1, 1)


@given(order=st.permutations("TZCYX"), stated=st.booleans(), zipped=st.booleans())
def test_axes_go_by_letter_in_any_order(tmp_path_factory, order, stated, zipped):
    path, axes = tmp_path_factory.mktemp("axes") / "a.tif", "".join(order)
    stored = TZCYX.transpose(["TZCYX".index(axis) for axis in axes])
    options = {"photometric": "minisblack", "compression": "zlib" if zipped else None}
    tifffile.imwrite(path, stored, metadata={"axes": axes} if stated else {}, **options)
    found, pixels = read_all(path, axes=None if stated else axes)
    assert found == "TZYX" and np.array_equal(pixels, TZCYX.reshape(6, 2, 6, 7))


@pytest.mark.parametrize(
    "options",
    [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True, "bigtiff": True}],
)
def test_hyperstacks(tmp_path, options):
    tifffile.imwrite(
        tmp_path / "a.tif", TZCYX, metadata={"axes": "TZCYX"}, byteorder=">", **options
    )
    assert np.array_equal(read_all(tmp_path / "a.tif")[1], TZCYX.reshape(6, 2, 6, 7))


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
@pytest.mark.parametrize(("stated", "axes"), [("CYX", "YX"), ("ZYX", "ZYX"), ("TYX", "TYX")])
@pytest.mark.parametrize("count", [2, 3])
def test_one_shape_with_three_meanings(tmp_path, flavour, stated, axes, count):
    path = tmp_path / "a.tif"
    options = {flavour: True, "photometric": "minisblack"}
    tifffile.imwrite(path, TZCYX[0, :count, 0], metadata={"axes": stated}, **options)
    assert read_all(path)[0] == axes
    # Only ImageJ's word for the planes of a plain stack is a guess.
    is_guess = (flavour, stated) == ("imagej", "ZYX")
    assert read_all(path, axes="TYX")[0] == ("TYX" if is_guess else axes)


@pytest.mark.parametrize(
    ("shape", "options", "hint"),
    [
        ((2, 30, 40), {}, "ZYX"),
        ((5, 30, 40), {"metadata": None}, "ZYX"),
        ((30, 40, 2), {}, "YXC"),
        ((2, 5, 30, 40), {}, "TZYX"),
        ((4, 30, 40), {"photometric": "rgb", "planarconfig": "separate"}, "CYX"),
        ((3, 30, 40), {"photometric": "rgb", "planarconfig": "separate"}, "CYX"),
        ((3, 30, 40), {"photometric": "rgb", "planarconfig": "separate"}, "SYX"),
    ],
)
def test_unclear_axes_are_asked_for(tmp_path, rng, shape, options, hint):
    pixels = rng.integers(0, 999, shape, np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    with pytest.raises(InputError, match='a.tif: .*`axes="' + hint.replace("S", "C")):
        read_all(tmp_path / "a.tif")
    found = read_all(tmp_path / "a.tif", axes=hint)[1]
    assert found.shape[2:] == (30, 40) and found.sum() == pixels.sum()


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"ome": True},
        {"compression": "lzw"},
        {"metadata": None, "compression": "lzw"},
    ],
)
@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_cut_off_stack_does_not_pass_for_a_shorter_one(tmp_path, options, share):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([FIELD] * 5), **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cannot be read"):
        read_all(path, axes="ZYX")


def test_a_pyramid_is_one_image_and_series_have_their_own_calibration(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for size in (0.5, 2):
            tiff.write(FIELD, subifds=1, metadata={"PhysicalSizeX": size})
            tiff.write(FIELD[::2, ::2], subfiletype=1)
    with open_series(tmp_path / "a.ome.tif") as found:
        assert [(each.shape, each.calibration.x) for each in found] == [
            ((30, 50), 0.5),
            ((30, 50), 2),
        ]
    with pytest.raises(InputError, match="holds 2 images"):
        read_image(tmp_path / "a.ome.tif")


def test_an_image_that_spans_files_belongs_to_the_first(tmp_path, run):
    write_ome_set(tmp_path, [[[FIELD], [FIELD + 1]]])
    assert np.array_equal(read_all(tmp_path / "0_0.ome.tif")[1], [[FIELD, FIELD + 1]])
    assert "in 1 of 1 images" in run("segment", ".", "--channel", 1).stdout
    assert "a continuation" in run("segment", "0_1.ome.tif").stderr


@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_file_of_a_set_fails_its_own_image_alone(tmp_path, lost):
    write_ome_set(tmp_path, [[[FIELD], [FIELD]], [[FIELD], [FIELD + 1]]])
    (tmp_path / f"0_{lost}.ome.tif").unlink()
    with pytest.raises(InputError, match=f"plane {lost + 1} is missing"):
        read_all(tmp_path / f"0_{1 - lost}.ome.tif")
    assert np.array_equal(read_all(tmp_path / "1_0.ome.tif")[1], [[FIELD, FIELD + 1]])


@pytest.mark.parametrize("own_uuid", [True, False])
def test_a_position_taken_out_of_its_set_reads_as_before(tmp_path, own_uuid):
    write_ome_set(tmp_path, [[[FIELD], [FIELD + 1]]] * 2, own_uuid)
    for path in tmp_path.glob("1_*"):
        path.unlink()
    assert read_image(tmp_path / "0_0.ome.tif").pixel_size == 1
    with open_series(tmp_path / "0_1.ome.tif") as found:
        assert found == []


def test_a_renamed_file_without_a_uuid_keeps_its_pixels(tmp_path):
    write_ome_set(tmp_path, [[[FIELD]], [[FIELD + 1]]], own_uuid=False)
    (tmp_path / "1_0.ome.tif").rename(tmp_path / "renamed.ome.tif")
    assert np.array_equal(read_image(tmp_path / "renamed.ome.tif").pixels, FIELD + 1)


def test_only_the_first_file_of_an_image_needs_an_annotation(tmp_path):
    write_ome_set(tmp_path, [[[FIELD], [FIELD]]] * 2)
    first, second, mask = (tmp_path / n for n in ("0_0.ome.tif", "1_0.ome.tif", "0_0_masks.tif"))
    tifffile.imwrite(mask, FIELD // 128)
    assert pair_training_folder(tmp_path).where_annotated == {first: mask, second: None}


def test_shards_share_the_images_of_a_set_and_not_its_files(tmp_path, run):
    write_ome_set(tmp_path, [[[FIELD], [FIELD]]] * 2)
    assert "in 1 of 1 images" in run("segment", ".", "--channel", 1, "--shard", "2/2").stdout


@pytest.mark.parametrize("own_uuid", [True, False])
def test_a_position_opens_without_the_files_of_the_others(tmp_path, monkeypatch, own_uuid):
    write_ome_set(tmp_path, [[[FIELD + position]] for position in range(3)], own_uuid)
    opened, open_handle = set(), tifffile.FileHandle.open

    def spy(handle):
        open_handle(handle)
        opened.add(handle.name)

    monkeypatch.setattr(tifffile.FileHandle, "open", spy)
    picture = read_image(tmp_path / "1_0.ome.tif")
    assert np.array_equal(picture.pixels, FIELD + 1)
    assert picture.pixel_size == 2
    assert opened == {"1_0.ome.tif"}


def test_a_copied_file_of_a_set_keeps_its_image(tmp_path):
    write_ome_set(tmp_path, [[[FIELD]], [[FIELD + 1]]])
    shutil.copy(tmp_path / "1_0.ome.tif", tmp_path / "copy.ome.tif")
    assert np.array_equal(read_image(tmp_path / "copy.ome.tif").pixels, FIELD + 1)


def test_broken_ome_metadata_leaves_a_plain_image(tmp_path):
    xml = '<?xml version="1.0"?><OME xmlns="ome"><Image Name="a & b"></OME>'
    tifffile.imwrite(tmp_path / "a.ome.tif", FIELD, description=xml, metadata=None)
    assert np.array_equal(read_image(tmp_path / "a.ome.tif").pixels, FIELD)


@pytest.mark.parametrize(
    ("channel", "inputs", "expected"),
    [
        ("2", ("",), (1,)),
        ("gfp", ("DAPI",), (1,)),
        ("Cy5, 1", ("", ""), (2, 0)),
        (2, ("",), (1,)),
        (None, None, (0, 1, 2)),
        (None, ("", "", ""), (0, 1, 2)),
        (None, ("Cy5", "DAPI"), (2, 0)),
        (None, ("",), r"3 channels \(1 DAPI, 2 GFP, 3 Cy5\).* `channel`"),
        (None, ("GFP", "RFP", "Cy5"), r"takes 3 \(GFP, RFP, Cy5\)"),
        (None, ("#3", "#1", "#2"), (2, 0, 1)),
        ("1,2", ("",), "takes 1"),
        ("0", ("",), "not '0'"),
        ("4", ("",), "not '4'"),
        ("RFP", ("",), "not 'RFP'"),
    ],
)
def test_the_choice_of_channels(tmp_path, channel, inputs, expected):
    metadata = {"axes": "CYX", "Labels": ["DAPI", "GFP", "Cy5"]}
    tifffile.imwrite(tmp_path / "a.tif", TZCYX[0, :, 0], imagej=True, metadata=metadata)
    read_options = ReadOptions(as_channels(channel), None, inputs)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_image(tmp_path / "a.tif", read_options)
    else:
        pixels = np.atleast_3d(read_image(tmp_path / "a.tif", read_options).pixels)
        assert np.array_equal(np.moveaxis(pixels, -1, 0), TZCYX[0, list(expected), 0])


@pytest.mark.parametrize("chosen", ["2", "1,3"])
def test_the_error_proposes_the_unnamed_channels_of_training(tmp_path, chosen):
    tifffile.imwrite(tmp_path / "a.tif", TZCYX[0, :, 0], imagej=True, metadata={"axes": "CYX"})
    inputs = read_image(tmp_path / "a.tif", ReadOptions(chosen)).inputs
    with pytest.raises(InputError, match=rf'`channel="{chosen}"`\.$'):
        read_image(tmp_path / "a.tif", ReadOptions(inputs=inputs))


def test_rgb_is_one_input_unless_a_colour_is_chosen(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([FIELD, FIELD // 2, FIELD // 3]))
    assert read_image(tmp_path / "a.tif").inputs == ("",)
    assert np.array_equal(read_image(tmp_path / "a.tif", ReadOptions("Green")).pixels, FIELD // 2)


def test_a_czi_mosaic_is_stitched_and_each_scene_is_a_series(tmp_path):
    tiles = [(FIELD[:, 20:], (1020, -5), {}, 0), (FIELD[:, :25], (1000, -5), {}, 0)]
    write_czi(tmp_path / "a.czi", [*tiles, (FIELD[:9], (5000, 0), {}, 1)])
    assert np.array_equal(read_all(tmp_path / "a.czi", 1)[1], [[FIELD]])
    with open_stack(tmp_path / "a.czi", 2) as stack:
        assert (stack.shape, stack.channel_names) == ((9, 50), ("DAPI",))
        assert stack.calibration.pixel_size == pytest.approx(0.5)


@pytest.mark.parametrize("scene", [None, 3])
def test_a_czi_stack_may_begin_anywhere_and_stop_early(tmp_path, scene):
    tiles = [
        (TZCYX[t, z, c], (-3, 8), {"T": t + 5, "Z": z + 2, "C": c}, scene)
        for t, z, c in np.ndindex(TZCYX.shape[:3])
    ]
    write_czi(tmp_path / "a.czi", tiles[:-1])
    expected = TZCYX.reshape(6, 2, 6, 7).copy()
    expected[-1, -1] = 0
    axes, pixels = read_all(tmp_path / "a.czi")
    assert axes == "TZYX" and np.array_equal(pixels, expected)


def test_a_later_czi_tile_lies_on_top_and_a_gap_is_black(tmp_path):
    write_czi(tmp_path / "a.czi", [(FIELD, (0, 0), {}, 0), (FIELD // 2, (40, 10), {}, 0)])
    expected = np.zeros((40, 90), np.uint8)
    expected[:30, :50], expected[10:, 40:] = FIELD, FIELD // 2
    assert np.array_equal(read_all(tmp_path / "a.czi")[1], [[expected]])


def test_czi_channels_keep_their_own_values_and_extents(tmp_path):
    deep, colour = FIELD[:9].astype(np.uint16) * 200, np.dstack([FIELD] * 3)
    tiles = [(each, (0, 0), {"C": c}, 0) for c, each in enumerate([FIELD, deep, colour])]
    write_czi(tmp_path / "a.czi", tiles)
    with open_series(tmp_path / "a.czi") as (series,):
        assert (series.axes, series.shape) == ("TZCYXS", (1, 1, 3, 30, 50, 3))
        greens = series.read([0, 0, None, None, None, 1])
    assert np.array_equal(greens, [FIELD, np.pad(deep, [(0, 21), (0, 0)]), FIELD])


def test_a_czi_that_is_empty_or_cut_short_is_refused(tmp_path):
    path = tmp_path / "a.czi"
    write_czi(path, [])
    with pytest.raises(InputError, match="holds no pixels"):
        read_image(path)
    write_czi(path, [(FIELD, (0, 0), {}, 0)])
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match="cannot be read"):
        read_image(path)


def test_czi_colours_are_turned_from_bgr(tmp_path):
    write_czi(tmp_path / "a.czi", [(np.dstack([FIELD, 0 * FIELD, 0 * FIELD]), (0, 0), {}, 0)])
    assert np.array_equal(read_image(tmp_path / "a.czi", ReadOptions("blue")).pixels, FIELD)


@pytest.mark.parametrize(
    ("flags", "to_stage"),
    [({}, lambda x, y: (x, y)), ({"SwapXY": 1, "FlipX": 1}, lambda x, y: (y, -x))],
)
def test_a_lif_mosaic_is_stitched_and_a_far_position_is_a_series(tmp_path, flags, to_stage):
    corners = [(0, 0), (22, 0), (22, 14), (0, 14)]
    tiles = np.stack([*(FIELD[y : y + 16, x : x + 28] for x, y in corners), FIELD[:16, :28]])
    stage = [to_stage(x + 300, y + 700) for x, y in [*corners, (900, 0)]]
    write_lif(tmp_path / "a.lif", tiles, stage, **flags)
    assert np.array_equal(read_all(tmp_path / "a.lif", 1)[1], [[FIELD]])
    assert np.array_equal(read_all(tmp_path / "a.lif", 2)[1], [[tiles[-1]]])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_ome_zarr_plate(tmp_path, zarr_format, run):
    write_zarr(tmp_path / "a.zarr", {"A/10/0": TZCYX[1], "A/9/0": TZCYX[0]}, zarr_format)
    assert np.array_equal(read_all(tmp_path / "a.zarr", 2)[1], TZCYX[1])
    with open_stack(tmp_path / "a.zarr", 1) as stack:
        assert (stack.axes, stack.channel_names) == ("ZYX", ("DAPI", "GFP"))
        assert stack.calibration == Calibration(0.5, 0.25, 2)
    assert "in 2 of 2 images" in run("segment", ".", "--channel", "GFP").stdout


@pytest.mark.parametrize(
    ("extra", "library", "reader"),
    [
        ("nd2", "nd2", "nikon"),
        ("czi", "czifile", "zeiss"),
        ("lif", "liffile", "leica"),
        ("zarr", "zarr", "ome_zarr"),
    ],
)
def test_a_damaged_vendor_file_and_a_missing_extra(tmp_path, monkeypatch, extra, library, reader):
    path = tmp_path / f"a.{extra}"
    path.write_bytes(bytes(999))
    with pytest.raises(InputError, match=f"a.{extra}: cannot be read"):
        read_image(path)
    monkeypatch.delitem(sys.modules, f"keras_w3.io.images.formats.{reader}")
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"keras-w3\[{extra}\]"):
        read_image(path)


def test_real_vendor_files_give_the_planes_that_their_libraries_do(real_files):
    import liffile
    import nd2

    path = real_files / "files" / "pims_cluster.nd2"
    assert np.array_equal(read_all(path)[1], nd2.imread(path).reshape(30, 2, 31, 38))
    path = real_files / "files" / "readlif_wavelength-sweep.lif"
    expected = liffile.imread(path, 2).swapaxes(1, 2).reshape(22, 10, 64, 64)
    assert np.array_equal(read_all(path, 3)[1], expected)
