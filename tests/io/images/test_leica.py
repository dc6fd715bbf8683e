"""Channels, padded rows and units in LIF files."""

import numpy as np
import pytest

from keras_w3 import InputError
from keras_w3.io.images.planes import read_image
from keras_w3.io.images.stack import open_stack
from tests.support.vendor_files import write_lif_image

PIXELS = np.random.default_rng(0).integers(0, 255, (2, 6, 7, 3), np.uint8)
GREEN = [(0, 0, "Green")]


def test_channels_have_their_names(tmp_path):
    dimensions, channels = [(1, 7, 1, "m"), (2, 6, 7, "m")], [(0, 0, "DAPI"), (0, 42, "GFP")]
    write_lif_image(tmp_path / "a.lif", PIXELS[..., 0].tobytes(), dimensions, channels)
    plane = read_image(tmp_path / "a.lif")
    assert plane.inputs == ("DAPI", "GFP") and plane.pixel_size == pytest.approx(1)
    assert np.array_equal(np.moveaxis(plane.pixels, -1, 0), PIXELS[..., 0])


@pytest.mark.parametrize("padding", [0, 1])
def test_rgb_rows_are_not_sheared(tmp_path, padding):
    stored = np.pad(PIXELS[..., ::-1], [(0, 0), (0, 0), (0, padding), (0, 0)])
    frame, row = stored[0].size, stored[0, 0].size
    dimensions = [(1, 7, 3, "m"), (2, 6, row, "m"), (4, 2, frame, "s")]
    channels = [(3, 0, "Blue"), (2, 1, "Green"), (1, 2, "Red")]
    write_lif_image(tmp_path / "a.lif", stored.tobytes(), dimensions, channels)
    with open_stack(tmp_path / "a.lif") as stack:
        assert np.array_equal([stack.read(plane, (0, 1, 2)) for plane in (0, 1)], PIXELS)
        assert stack.calibration.t == pytest.approx(1e-6)


def test_padded_grey_rows_are_refused(tmp_path):
    write_lif_image(tmp_path / "a.lif", bytes(48), [(1, 7, 1, "m"), (2, 6, 8, "m")], GREEN)
    with pytest.raises(InputError, match="padded"):
        read_image(tmp_path / "a.lif")


@pytest.mark.parametrize(("unit", "size"), [("m", 1), ("mm", 1e-3), ("", None)])
def test_the_unit_counts(tmp_path, unit, size):
    write_lif_image(tmp_path / "a.lif", bytes(42), [(1, 7, 1, unit), (2, 6, 7, unit)], GREEN)
    assert read_image(tmp_path / "a.lif").pixel_size == pytest.approx(size)
