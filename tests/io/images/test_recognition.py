"""Which files count as images, and links that loop."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from keras_w3 import InputError
from keras_w3.io.images.planes import read_image
from keras_w3.io.layout.listing import find_images
from keras_w3.io.layout.pairing import find_training_pairs, find_truth

FIELD = np.random.default_rng(0).integers(0, 255, (30, 50), np.uint8)


def listed(folder):
    return [path.relative_to(folder).as_posix() for path in find_images([folder]).images]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((f"a.{suffix}", None) for suffix in ("bmp", "gif", "webp", "jp2", "pgm", "tga", "pcx")),
        *((name, "TIFF") for name in ("a.flex", "a.C01", "a.stk", "a.seq", "a", "a.png")),
        *((name, "PNG") for name in ("a.tif", "a.dat")),
    ],
)
def test_what_the_libraries_read_is_an_image(tmp_path, name, kind):
    Image.fromarray(FIELD).save(tmp_path / name, kind, lossless=True)
    assert listed(tmp_path) == [name]
    assert (np.atleast_3d(read_image(tmp_path / name).pixels) == FIELD[..., None]).all()


def test_jpeg_2000_keeps_16_bits_of_colour(tmp_path, rng):
    pixels = rng.integers(0, 4096, (30, 50, 3), np.uint16)
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(pixels, level=0))
    assert np.array_equal(read_image(tmp_path / "a.jp2").pixels, pixels)


def test_other_files_are_passed_over(tmp_path):
    others = {
        "notes.txt": b"BMP4 was added on day 2",
        "passages.txt": b"P1 10 20 30\n",
        "README": b"",
        "table.csv": b"P3,1,2",
        "paper.pdf": b"%PDF-1.4",
        "figure.eps": b"%!PS-Adobe-3.0 EPSF-3.0",
        "all.zip": b"PK\3\4",
        "Index.xml": b"<?xml?>",
        "plasmid.seq": b"ACGT",
        "a.npy": b"\x93NUMPY",
        "weights.h5": b"\x89HDF\r\n\x1a\n",
    }
    for name, content in others.items():
        (tmp_path / name).write_bytes(content)
    for name in ("a.tif", "a.tif.bak"):
        tifffile.imwrite(tmp_path / name, FIELD)
    listing = find_images([tmp_path])
    assert listing.images == [tmp_path / "a.tif"]
    assert len(listing.passed_over) == len(others) + 1
    assert "not supported" in listing.passed_over[tmp_path / "a.npy"]


@pytest.mark.parametrize("name", ["a.vsi", "a.mrc", "a.oib", "a.NEF"])
def test_an_unsupported_format_is_an_error_even_if_it_has_a_tiff_preview(tmp_path, name):
    tifffile.imwrite(tmp_path / name, FIELD)
    assert listed(tmp_path) == [name]
    with pytest.raises(InputError, match=f"{name}: .* not supported"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("name", ["a.svs", "a.bmp", "a.webp"])
def test_a_damaged_image_is_an_error(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(99))
    assert listed(tmp_path) == [name]
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read_image(tmp_path / name)


def test_an_animation_does_not_pass_for_its_first_frame(tmp_path):
    first, second = Image.fromarray(FIELD), Image.fromarray(255 - FIELD)
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="animation"):
        read_image(tmp_path / "a.gif")


@pytest.mark.parametrize(
    "links",
    [
        {"again": ".", "once_more": "."},
        {"sub/up": "..", "sub/above": "../.."},
        {"b.tif": "b.tif", "b.zip": "b.zip", "b_masks.tif": "b_masks.tif"},
        {"b.zarr": "c.tif", "c.tif": "b.zarr", "masks": "masks"},
    ],
)
def test_links_that_loop_are_named_and_cost_no_image(tmp_path, monkeypatch, links):
    data, warned = tmp_path / "data", set()
    monkeypatch.setattr(
        "keras_w3.io.layout.walking.logger.warning", lambda _, link: warned.add(link)
    )
    (data / "sub").mkdir(parents=True)
    for path in (data / "a.tif", data / "a_masks.tif", tmp_path / "outside.tif"):
        path.touch()
    for name, target in links.items():
        (data / name).symlink_to(target)
    assert listed(data) == ["a.tif"]
    assert warned == {data / name for name in links}
    assert find_training_pairs(data) == [(data / "a.tif", data / "a_masks.tif")]
    assert find_truth([data / "a.tif"], data) == {data / "a.tif": data / "a_masks.tif"}


def test_a_named_link_that_loops_costs_no_other_input(tmp_path):
    (tmp_path / "a.tif").touch()
    (tmp_path / "b.tif").symlink_to("b.tif")
    assert find_images([tmp_path / "a.tif", tmp_path / "b.tif"]).images == [tmp_path / "a.tif"]
    with pytest.raises(InputError, match="no such file"):
        find_images([tmp_path / "b.tif"])


def test_folders_that_link_to_each_other_are_listed_once(tmp_path):
    for day in range(12):
        (tmp_path / str(day)).mkdir()
        (tmp_path / f"{day}/a.tif").touch()
        for other in range(12):
            (tmp_path / f"{day}/to_{other}").symlink_to(f"../{other}")
    assert listed(tmp_path) == sorted(f"{day}/a.tif" for day in range(12))
    assert len(listed(tmp_path / "0")) == 12
