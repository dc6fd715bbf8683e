"""The EXIF Orientation tag, by which some programs turn a picture and others do not.

Images, labels and outlines all lie as the pixels are stored.
"""

from keras_w3.errors import InputError
from keras_w3.io.images.stack import Stack

# These values of the tag swap the width and the height.
_QUARTER_TURNS = (5, 6, 7, 8)


def require_same_orientation(image: Stack, masks: Stack | None = None) -> None:
    """Refuse `masks`, or else outlines, that may have been drawn on a turned view of the image."""
    if image.orientation == (masks.orientation if masks else 1):
        return
    tagged = masks if masks and image.orientation == 1 else image
    height, width = image.plane_shape
    size_tells = masks and masks.plane_shape == (height, width) and height != width
    if not (size_tells and tagged.orientation in _QUARTER_TURNS):
        raise InputError(
            f"{tagged.path}: has the EXIF tag Orientation = {tagged.orientation}, which makes some"
            " programs rotate it, so image and annotation may not line up. Save it without the"
            " tag, in the orientation in which it was annotated."
        )
