"""The TIFFs of slide scanners, plate imagers and confocals: their previews and pixel sizes."""

import struct

import numpy as np
import pytest
import tifffile

from keras_w3.io.images.calibration import Calibration
from keras_w3.io.images.formats.opening import open_series
from keras_w3.io.images.planes import read_image
from keras_w3.io.images.stack import open_stack
from keras_w3.io.layout.listing import find_images

FIELD, OTHER = np.random.default_rng(0).integers(0, 255, (2, 64, 80), np.uint8)
RGB, PHOTO = np.dstack([FIELD, OTHER, FIELD]), np.dstack([OTHER[:20, :20]] * 3)
CAMERA = {"resolution": (1e4 / 5.5,) * 2, "resolutionunit": "centimeter", "metadata": None}


def write_pages(path, *pages, ome=False, **shared):
    with tifffile.TiffWriter(path, ome=ome) as tiff:
        for pixels, options in pages:
            tiff.write(pixels, **shared, **options)
    return path


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("shared", [{}, {"metadata": None}])
@pytest.mark.parametrize(
    "preview",
    [
        (OTHER[:9], {"subfiletype": 1}),
        (OTHER[:9], {"description": "Label image"}),
        (FIELD[::5, ::5], {}),
        (FIELD.reshape(8, 8, 10, 8).mean((1, 3)).astype(np.uint8), {}),
        (PHOTO, {}),
    ],
)
def test_a_preview_is_no_series(tmp_path, preview, shared, first):
    pages = [preview, (FIELD, {})][:: 1 if first else -1]
    path = write_pages(tmp_path / "a.tif", *pages, **shared)
    assert np.array_equal(read_image(path).pixels, FIELD)


@pytest.mark.parametrize("smaller", [OTHER[:16, :20], OTHER[:9]])
def test_a_smaller_image_is_a_series(tmp_path, smaller):
    with open_series(write_pages(tmp_path / "a.tif", (FIELD, {}), (smaller, {}))) as found:
        assert len(found) == 2


def test_a_converted_slide_names_its_previews(tmp_path):
    pages = (FIELD, {}), (RGB, {"metadata": {"Name": "macro image"}})
    path = write_pages(tmp_path / "a.ome.tif", *pages, ome=True)
    assert np.array_equal(read_image(path).pixels, FIELD)


def test_the_only_page_counts_though_marked_as_reduced(tmp_path):
    path = write_pages(tmp_path / "a.tif", (RGB, {"subfiletype": 1, "metadata": None}))
    assert np.array_equal(read_image(path).pixels, RGB)


@pytest.mark.parametrize("name", ["a.svs", "a.tif"])
def test_aperio(tmp_path, name):
    scan = {"tile": (16, 16), "description": "Aperio Image Library\n80x64|AppMag = 20|MPP = 0.25"}
    pages = (RGB, scan), (RGB[::4, ::4], {}), (PHOTO, {})
    plane = read_image(write_pages(tmp_path / name, *pages, metadata=None))
    assert plane.pixel_size == 0.25 and np.array_equal(plane.pixels, RGB)


def test_the_overview_of_a_leica_slide_is_left_out(tmp_path):
    images = "".join(
        f'<image name="i{page}"><pixels><dimension ifd="{page}"/></pixels>'
        f'<view sizeX="{size}" sizeY="{size}"/></image>'
        for page, size in enumerate([900, 10])
    )
    xml = f'<scn><collection sizeX="900" sizeY="900">{images}</collection></scn>'
    pages = (RGB, {"description": xml}), (FIELD, {})
    path = write_pages(tmp_path / "a.scn", *pages, metadata=None, tile=(16, 16))
    assert np.array_equal(read_image(path).pixels, FIELD)


def test_qptiff_names_its_channels(tmp_path):
    pages = [
        (pixels, {"description": f"<Description><Name>{name}</Name></Description>"})
        for pixels, name in [(FIELD, "DAPI"), (OTHER, "Opal 520"), (PHOTO, "")]
    ]
    path = write_pages(tmp_path / "a.qptiff", *pages, software="PerkinElmer-QPI", metadata=None)
    assert read_image(path).inputs == ("DAPI", "Opal 520")


def write_metaseries(path, state="on", description=""):
    values = {"state": ("bool", state), "x": ("float", 1.5), "y": ("float", 1.5)}
    plane = "".join(
        f'<prop id="spatial-calibration-{key}" type="{kind}" value="{value}"/>'
        for key, (kind, value) in (values | {"units": ("string", "um")}).items()
    )
    note = f'<prop id="Description" type="string" value="{description}"/>'
    xml = f"<MetaData>{note}<PlaneInfo>{plane}</PlaneInfo></MetaData>"
    tifffile.imwrite(path, FIELD, description=xml, software="MetaSeries", metadata=None)
    return path


@pytest.mark.parametrize(
    ("options", "size"), [({}, 1.5), ({"state": "off"}, None), ({"description": "a & b"}, None)]
)
def test_metamorph_pixel_size(tmp_path, options, size):
    assert read_image(write_metaseries(tmp_path / "a.tif", **options)).pixel_size == size


def test_thumbnail_files_are_passed_over(tmp_path):
    write_metaseries(tmp_path / "A01_thumb1.tif", description="thumbnail image")
    write_metaseries(tmp_path / "cells_w1_thumb_s1_t2.TIF")
    tifffile.imwrite(tmp_path / "skin_thumb.tif", FIELD)
    listing = find_images([tmp_path])
    assert listing.images == [tmp_path / "skin_thumb.tif"]
    assert set(listing.passed_over.values()) == {"a thumbnail"}


@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize("index", ["Images/Index.idx.xml", "Index.xml"])
def test_operetta_has_the_pixel_size_of_its_index_or_none(tmp_path, index, by_channel):
    path = tmp_path / "Images/r01c01.tiff"
    path.parent.mkdir()
    tag = (65500, "s", 0, "<TiffImageDescription/>", True)
    tifffile.imwrite(path, FIELD, extratags=[tag], **CAMERA)
    assert read_image(path).pixel_size is None
    size = '<ImageResolutionX Unit="m">6E-07</ImageResolutionX>'
    (tmp_path / index).write_text(
        f'<Data xmlns="harmony"><Entry ChannelID="2">{size * by_channel}</Entry><Image><URL>'
        f"{path.name}</URL><ChannelID>2</ChannelID>{size * (not by_channel)}</Image></Data>"
    )
    assert read_image(path).pixel_size == pytest.approx(0.6)


@pytest.mark.parametrize(("stated", "size"), [(6.45, None), (6.5, None), (0.645, 0.645)])
def test_a_sensors_pixel_size_is_no_calibration(tmp_path, stated, size):
    tifffile.imwrite(tmp_path / "a.tif", FIELD, **CAMERA | {"resolution": (1e4 / stated,) * 2})
    assert read_image(tmp_path / "a.tif").pixel_size == pytest.approx(size)


def test_each_position_of_an_lsm_is_a_series(tmp_path):
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    sizes = {"X": 80, "Y": 64, "Z": 1, "Channels": 3, "Time": 1, "P": 2}
    stated = {"MagicNumber": 0x0400494C, "StructureSize": info.nbytes}
    stated |= {f"Dimension{axis}": size for axis, size in sizes.items()}
    for key, value in (stated | {"VoxelSizeX": 2e-7, "VoxelSizeY": 2e-7}).items():
        info[key] = value
    tag = {"extratags": [(34412, "B", info.nbytes, info.tobytes(), True)]}
    thumbnail = np.zeros((3, 8, 10), np.uint8), {"subfiletype": 1}
    first, second = np.stack([FIELD, OTHER, OTHER]), np.stack([OTHER, FIELD, FIELD])
    options = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    path = write_pages(
        tmp_path / "a.lsm", (first, tag), thumbnail, (second, {}), thumbnail, **options
    )
    with open_stack(path, 2) as stack:
        assert stack.calibration.pixel_size == pytest.approx(0.2)
        assert np.array_equal(stack.read(0, [0, 1]), np.dstack([OTHER, FIELD]))


def test_an_stk_is_a_calibrated_stack(tmp_path):
    path, planes = tmp_path / "a.stk", [1, 2, 2451545, 0, 2451545, 0] * 2
    tags = [(33628, "I", 8, [0] * 8, True), (33629, "2I", 6, planes, True)]
    tifffile.imwrite(path, FIELD, extratags=tags, metadata=None)
    data = bytearray(path.read_bytes() + OTHER.tobytes())
    with tifffile.TiffFile(path) as tiff:
        settings, distances = (tiff.pages.first.tags[code] for code in (33628, 33629))
    # MetaMorph counts its own records in these tags, and stores their values elsewhere.
    struct.pack_into("<I", data, settings.offset + 4, 4)
    struct.pack_into("<I", data, distances.offset + 4, 2)
    end = len(data)
    struct.pack_into("<8I", data, settings.valueoffset, 3, 1, 4, end, 5, end, 6, end + 8)
    path.write_bytes(data + struct.pack("<3I", 1, 4, 3) + b"um\0")
    with open_stack(path) as stack:
        assert (stack.axes, stack.calibration) == ("ZYX", Calibration(0.25, 0.25, 0.5))
        assert np.array_equal(stack.read(1, [0])[..., 0], OTHER)
