"""Photos with an EXIF rotation."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from keras_w3 import InputError
from keras_w3.io.annotations.reading import read_annotations
from keras_w3.io.images.stack import open_stack


def save(path, shape, orientation):
    exif, pixels = Image.Exif(), np.zeros(shape, np.uint8)
    exif[ExifTags.Base.Orientation], pixels[:8, :16] = orientation, 255
    Image.fromarray(pixels).save(path, exif=exif)
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(
    ("image", "mask"),
    [
        (((32, 32), 6), ((32, 32), 1)),
        (((32, 48), 6), ((48, 32), 1)),
        (((32, 48), 3), ((32, 48), 1)),
        (((32, 48), 1), ((32, 48), 2)),
    ],
)
def test_a_mask_that_may_be_turned_is_refused(tmp_path, suffix, image, mask):
    masks = save(tmp_path / "masks.png", *mask)
    refusal = pytest.raises(InputError, match="EXIF tag Orientation")
    with open_stack(save(tmp_path / f"a.{suffix}", *image)) as stack, refusal:
        list(read_annotations(masks, stack))


def test_outlines_on_a_turned_photo_are_refused(tmp_path):
    refusal = pytest.raises(InputError, match=r"a\.jpg: has the EXIF tag Orientation = 8")
    with open_stack(save(tmp_path / "a.jpg", (32, 48), 8)) as stack, refusal:
        list(read_annotations(tmp_path / "a.geojson", stack))


@pytest.mark.parametrize(
    ("shape", "tags"), [((32, 48), (6, 1)), ((32, 32), (3, 3)), ((32, 32), (0, 1))]
)
def test_image_and_labels_lie_as_stored(tmp_path, shape, tags):
    with open_stack(save(tmp_path / "a.jpg", shape, tags[0])) as stack:
        ((_, found),) = read_annotations(save(tmp_path / "masks.png", shape, tags[1]), stack)
        assert np.array_equal(stack.read(0, [0])[..., 0] > 128, found.labels > 0)
