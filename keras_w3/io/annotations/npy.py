"""Label arrays that `numpy.save` wrote. A pickle is never loaded, since it can run code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.images.series import UNKNOWN, Series

ARRAY_SUFFIX = ".npy"


@contextmanager
def open_array(path: Path, image_shape: tuple[int, ...]) -> Iterator[list[Series]]:
    try:
        # This maps plain numbers into memory, and has no way to unpickle anything.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError) as error:
        raise InputError(
            f"{path}: is damaged or holds a pickle, which is never loaded ({error})."
            " Save the label array alone with numpy.save, or as a TIFF."
        ) from error
    if array.ndim < 2:
        raise InputError(f"{path}: has the shape {array.shape}. Save labels with rows and columns.")
    has_samples = array.ndim > 2 and array.shape[-1] in (1, 3) and array.shape != image_shape
    plane = "YXS" if has_samples else "YX"
    outer = array.ndim - len(plane)
    yield [Series(UNKNOWN * outer + plane, array.shape, outer, lambda at: np.array(array[at]))]
