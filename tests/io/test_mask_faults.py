"""Label images that cannot be meant are refused with their cause, and unusual ones are read."""

import pickle

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.segmentation import expand_labels, find_boundaries

from keras_w3 import InputError
from keras_w3.io.images.channels import ReadOptions
from keras_w3.io.training_set import TrainingSet

COLOURS = np.random.default_rng(0).integers(30, 250, (600, 3), np.uint8)
COLOURS[0] = 0


def discs(count, radius=8, step=22):
    """Return labels with that many round cells on a grid."""
    side = int(np.ceil(np.sqrt(count)))
    seeds = np.zeros((side * step + 6, side * step + 10), np.int32)
    rows, columns = np.divmod(np.arange(count), side)
    seeds[rows * step + step // 2 + 3, columns * step + step // 2 + 5] = np.arange(count) + 1
    return expand_labels(seeds, radius)


CELLS = discs(30)
SHEET = expand_labels(CELLS, 99)


def read(folder, mask, name="x_masks.tif", shape=None):
    tifffile.imwrite(folder / "x.tif", np.zeros(shape or mask.shape[:2], np.uint8))
    if name.endswith(".npy"):
        np.save(folder / name, mask)
    elif name.endswith(".png"):
        Image.fromarray(mask).save(folder / name)
    else:
        tifffile.imwrite(folder / name, mask)
    (annotated,) = TrainingSet.given("data", folder, None).read(ReadOptions())
    return annotated.annotation.labels


def white(mask):
    return mask.astype(np.uint8) * 255


def smoothly_resized(mask, factor):
    picture = Image.fromarray(mask)
    size = [round(factor * side) for side in picture.size]
    return np.array(picture.resize(size, Image.Resampling.BILINEAR))


def with_borders(labels, width):
    borders = ndimage.maximum_filter(find_boundaries(labels, mode="outer"), width)
    return np.where(borders, 255, labels).astype(np.uint8)


FAULTS = {
    "background of 1": (CELLS + 1, "background is not 0"),
    "background of 1 around one cell": (discs(1) + 1, "background is not 0"),
    "background of 1 beside a sheet": (np.pad(SHEET, ((0, 0), (0, 90))) + 1, "background is not"),
    "background of 1 between close cells": (discs(30, 11) + 1, "background"),
    "background of 65535": (np.where(CELLS, CELLS, 65535), "background is not 0"),
    "coloured background": (COLOURS[CELLS + 1], "background is not 0"),
    "inverted": (white(CELLS == 0), "invert"),
    "inverted, with two cells": (white(np.pad(discs(2), 99) == 0), "invert"),
    "black lines on white": (white(~find_boundaries(CELLS)), "invert"),
    "thin borders of 255": (with_borders(CELLS, 1), "borders"),
    "thick borders of 255": (with_borders(discs(9, 20, 55), 4), "borders"),
    "borders of 255 around one cell": (with_borders(np.pad(discs(1), 9), 2), "borders"),
    "borders of 255 in a sheet": (with_borders(SHEET, 1), "borders"),
    "fine outlines": (white(find_boundaries(CELLS, mode="inner")), "Fill the outlines"),
    "thick outlines": (white(find_boundaries(CELLS, 2)), "Fill the outlines"),
    "numbered outlines": (CELLS * find_boundaries(CELLS), "Fill the outlines"),
    "a net of membranes": (white(find_boundaries(SHEET)), "Fill the outlines"),
    "resized colours": (smoothly_resized(COLOURS[CELLS], 1.3), "nearest-neighbour"),
    "much enlarged colours": (smoothly_resized(COLOURS[CELLS], 4), "nearest-neighbour"),
    "shrunken colours": (smoothly_resized(COLOURS[CELLS], 0.6), "nearest-neighbour"),
    "resized labels": (smoothly_resized(CELLS.astype(np.uint8), 2), "nearest-neighbour"),
    "resized sheet": (smoothly_resized(COLOURS[SHEET], 2), "nearest-neighbour"),
    "resized binary": (smoothly_resized(white(CELLS > 0), 1.5), "nearest-neighbour"),
    "500 cells in 8 bits": (discs(500).astype(np.uint8), "8 bits"),
    "257 cells in 8 bits": (discs(257).astype(np.uint8), "8 bits"),
    "300 cells clipped to 8 bits": (discs(300).clip(0, 255), "8 bits"),
    "1,100 cells in 8 bits": (discs(1100, 4, 10).astype(np.uint8), "16 bits"),
    "200 cells in signed 8 bits": (discs(200).astype(np.int8), "overflowed"),
    "repeated colours": (COLOURS[np.where(CELLS, CELLS % 20 + 1, 0)], "colours repeat"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_what_cannot_be_meant_is_refused(tmp_path, fault):
    mask, cause = FAULTS[fault]
    with pytest.raises(InputError, match=f"x_masks.tif: .*{cause}"):
        read(tmp_path, mask)


def test_arrays_are_refused_too_with_the_plane():
    labels = np.stack([CELLS, CELLS + 1])
    with pytest.raises(InputError, match=r"labels\[0\]` \(z2\): .*background is not 0"):
        list(TrainingSet.given("data", (labels, labels), None).read(ReadOptions()))


LARGE = discs(1, 60, 100)
SOUND = {
    "a sheet": SHEET,
    "a sheet of four": expand_labels(discs(4), 99),
    "a sheet with a giant": np.where(np.pad(np.ones((80, 80)), ((25, 33), (30, 32))), 99, SHEET),
    "a sheet with lines between": SHEET * ~find_boundaries(SHEET),
    "a few cells in a large image": np.pad(discs(3), 300),
    "a few cells amid the unannotated": np.where(CELLS, CELLS, -1),
    "one cell that reaches every side": LARGE,
    "one cell that is all of the image": np.ones((40, 50), int),
    "one cell with a vacuole": np.pad(discs(1, 45, 100) - discs(1, 12, 100), 5),
    "one cell with its nucleus": discs(1, 45, 100) + discs(1, 12, 100),
    "cytoplasm without nuclei": discs(9, 20, 50) - discs(9, 11, 50),
    "tiny cells": discs(100, 1, 6),
    "thin rods side by side": np.pad(np.arange(1, 41).repeat(2)[None].repeat(20, axis=0), 5),
    "255 cells": discs(255),
    "a cell with the value 255": np.where(SHEET == 15, 255, SHEET),
    "a few values used twice": np.where(CELLS > 27, CELLS - 27, CELLS),
}


@pytest.mark.parametrize("kind", SOUND)
def test_an_unusual_mask_is_read_as_it_is(tmp_path, kind):
    mask = SOUND[kind].astype(np.int32)
    labels = read(tmp_path, mask)
    assert np.array_equal(np.sign(labels), np.sign(mask))
    assert labels.max() == len(np.unique(mask[mask > 0]))


@pytest.mark.parametrize("name", ["x_masks.png", "x_masks.tif"])
@pytest.mark.parametrize(
    ("colours", "alpha"),
    [
        (np.full((*CELLS.shape, 3), 255), 255 * (CELLS > 0)),
        (np.zeros((*CELLS.shape, 3)), CELLS),
        (COLOURS[CELLS + 1], 128 * (CELLS > 0)),
        (COLOURS[CELLS], np.full(CELLS.shape, 255)),
    ],
)
def test_what_is_transparent_is_background(tmp_path, name, colours, alpha):
    labels = read(tmp_path, np.dstack([colours, alpha]).astype(np.uint8), name)
    assert labels.max() == 30 and np.array_equal(labels > 0, CELLS > 0)


def test_grey_with_alpha(tmp_path):
    mask = np.dstack([np.full(CELLS.shape, 255), CELLS]).astype(np.uint8)
    assert np.array_equal(read(tmp_path, mask, "x_masks.png"), CELLS)


@pytest.mark.parametrize("name", ["x_masks.npy", "x.npy", "masks/x.npy"])
@pytest.mark.parametrize("stored", [CELLS, np.asfortranarray(CELLS, ">f4"), CELLS[None, ..., None]])
def test_a_plain_array_is_read(tmp_path, name, stored):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    assert np.array_equal(read(tmp_path, stored, name, CELLS.shape), CELLS)


def test_an_array_of_the_image_does_not_compete_with_its_mask(tmp_path):
    np.save(tmp_path / "x.npy", SHEET)
    assert np.array_equal(read(tmp_path, CELLS), CELLS)


class LeavesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["x_masks.npy", "x_seg.npy"])
def test_a_pickle_is_never_loaded(tmp_path, name):
    content = np.array({"masks": LeavesAFile(tmp_path / "loaded")})
    with pytest.raises(InputError, match=f"{name}.*pickle"):
        read(tmp_path, content, name, (9, 9))
    (tmp_path / name).write_bytes(pickle.dumps(content))
    with pytest.raises(InputError, match=f"{name}.*pickle"):
        list(TrainingSet.given("data", tmp_path, None).read(ReadOptions()))
    assert not (tmp_path / "loaded").exists()
