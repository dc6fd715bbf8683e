"""Palettes, CMYK, and channels that were saved as colour."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from keras_w3 import InputError
from keras_w3.io.annotations.masks import read_labels
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.images.planes import read_image

SMOOTH = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(60, 80, 4)), (4, 4, 0))
FOUR = np.interp(SMOOTH, (SMOOTH.min(), SMOOTH.max()), (0, 255)).astype(np.uint8)
RGB, GREY, RAMP = FOUR[..., :3], FOUR[..., 0], np.arange(256)
TABLES = {
    "green": np.outer(RAMP, [0, 1, 0]),
    "inverted": np.outer(255 - RAMP, [1, 1, 1]),
    "hot": np.clip(3 * RAMP[:, None] - [0, 255, 510], 0, 255),
    "hilo": np.vstack([[0, 0, 255], np.outer(RAMP[1:-1], [1, 1, 1]), [255, 0, 0]]),
}
RANDOM = np.random.default_rng(1).integers(0, 256, (256, 3))
SUFFIXES = ["png", "tif", "bmp", "gif"]


def save_with_palette(path, stored, palette):
    image = Image.fromarray(stored.astype(np.uint8))
    image.putpalette(palette.astype(np.uint8).tobytes())
    image.save(path, optimize=False)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("table", TABLES)
def test_a_display_table_gives_the_stored_values(tmp_path, suffix, table):
    path = save_with_palette(tmp_path / f"a.{suffix}", GREY, TABLES[table])
    assert np.array_equal(read_image(path).pixels, GREY)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_grey_palette_out_of_order_gives_its_greys(tmp_path, rng, suffix):
    order = rng.permutation(256)
    palette = np.outer(order, [1, 1, 1])
    path = save_with_palette(tmp_path / f"a.{suffix}", np.argsort(order)[GREY], palette)
    assert np.array_equal(read_image(path).pixels, GREY)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("colours", [16, 256])
@pytest.mark.parametrize(
    "picture", [RGB, np.dstack([GREY] * 3), np.dstack([0 * GREY, GREY, 0 * GREY])]
)
def test_a_reduced_picture_gives_its_colours(tmp_path, suffix, colours, picture):
    reduced = Image.fromarray(picture).quantize(colours)
    reduced.save(tmp_path / f"a.{suffix}")
    found = np.atleast_3d(read_image(tmp_path / f"a.{suffix}").pixels)
    assert (found == np.asarray(reduced.convert("RGB"))).all()


def test_a_stack_with_a_palette_for_each_page_is_refused(tmp_path):
    first, second = (Image.fromarray(each).quantize(256) for each in (RGB, FOUR[..., 1:]))
    first.save(tmp_path / "a.tif", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="palette of its own on each page"):
        read_image(tmp_path / "a.tif", ReadOptions(axes="TYX"))


def test_imagej_has_both_reduced_pictures_and_random_tables(tmp_path):
    def read(stored, palette):
        colormap = palette.T.astype(np.uint16) * 256
        tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, colormap=colormap)
        return read_image(tmp_path / "a.tif").pixels

    assert np.array_equal(read(GREY, RANDOM), GREY)
    reduced = Image.fromarray(RGB).quantize(256)
    palette = np.reshape(reduced.getpalette(), (256, 3))
    assert np.array_equal(read(np.asarray(reduced), palette), reduced.convert("RGB"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_mask_keeps_its_stored_values(tmp_path, suffix):
    labels = np.repeat([[0, 1, 2, 3]], 4, axis=0)
    palette = RANDOM[[0, 1, 1, 0, *range(4, 256)]]
    path = save_with_palette(tmp_path / f"a.{suffix}", labels, palette)
    assert np.array_equal(read_labels(path), labels)


@pytest.mark.parametrize("planar", [False, True])
def test_cmyk_is_colour(tmp_path, planar):
    stored = np.moveaxis(FOUR, -1, 0) if planar else FOUR
    layout = "separate" if planar else "contig"
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="separated", planarconfig=layout)
    expected = np.asarray(Image.frombytes("CMYK", (80, 60), FOUR.tobytes()).convert("RGB"), int)
    assert np.abs(read_image(tmp_path / "a.tif").pixels - expected).max() <= 1


def test_ycbcr_is_colour(tmp_path):
    Image.fromarray(RGB).convert("YCbCr").save(tmp_path / "a.tif")
    assert np.abs(read_image(tmp_path / "a.tif").pixels - RGB.astype(int)).max() <= 3


@pytest.mark.parametrize("name", ["bare.tif", "a.tif", "a.png"])
def test_a_fourth_channel_is_not_taken_for_transparency(tmp_path, name):
    def save(pixels):
        if name == "bare.tif":
            tifffile.imwrite(tmp_path / name, pixels, photometric="rgb")
        else:
            Image.fromarray(pixels).save(tmp_path / name)
        return tmp_path / name

    with pytest.raises(InputError, match='`axes="YXC"`'):
        read_image(save(FOUR))
    assert np.array_equal(read_image(tmp_path / name, ReadOptions("4", "YXC")).pixels, FOUR[..., 3])
    cut_out = np.dstack([RGB, (GREY > 128) * np.uint8(255)])
    assert np.array_equal(read_image(save(cut_out)).pixels, RGB)


def test_three_planes_are_colour_unless_saved_as_a_bare_array(tmp_path):
    planes, options = np.moveaxis(RGB, -1, 0), {"photometric": "rgb", "planarconfig": "separate"}
    tifffile.imwrite(tmp_path / "a.tif", planes, **options)
    with pytest.raises(InputError, match='`axes="CYX"`'):
        read_image(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", planes, metadata=None, **options)
    assert np.array_equal(read_image(tmp_path / "a.tif").pixels, RGB)
