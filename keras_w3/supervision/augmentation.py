"""The augmentations in their order. Targets are made after the warp, so they are true to it."""

import numpy as np

from keras_w3.arguments import wrong
from keras_w3.settings import Augmentation, Settings
from keras_w3.supervision.classes import three_classes
from keras_w3.supervision.intensity import modulate_touching, vary_exposure
from keras_w3.supervision.warp import draw_coordinates, orient, warp


def warp_patch(
    rng: np.random.Generator,
    image: np.ndarray,
    labels: np.ndarray,
    coordinates: np.ndarray,
    k: int,
    limits: Augmentation,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply the costly augmentations, and return the warped patch's image, labels and classes."""
    image, labels = warp(image, labels, coordinates)
    classes = three_classes(labels, k)
    amount = limits.touching_contrast * rng.uniform(-1, 1)
    return modulate_touching(image, classes, amount), labels, classes


def vary_crop(
    rng: np.random.Generator, image: np.ndarray, targets: list[np.ndarray], limits: Augmentation
) -> list[np.ndarray]:
    """Apply the cheap augmentations, and return the image and `targets` in one new orientation."""
    orientation = int(rng.integers(8))
    return [orient(array, orientation) for array in (vary_exposure(rng, image, limits), *targets)]


def require_normalised(name: str, image: np.ndarray, labels: np.ndarray) -> None:
    if np.ndim(image) != 3 or np.shape(image)[:2] != np.shape(labels):
        allowed = f"[H, W, C] as normalise gives it, for labels of shape {np.shape(labels)}"
        raise wrong(name, allowed, image)


def augment(
    rng: np.random.Generator,
    image: np.ndarray,
    labels: np.ndarray,
    k: int = Settings.k,
    limits: Augmentation | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a random variant of an image and its labels, as `fit` would train on it.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of all random choices.
    image : array [H, W, C]
        What `normalise` returned.
    labels : array of whole numbers [H, W]
    k : int
        As for `three_classes`. The contrast of touching pixels is varied.
    limits : Augmentation, optional
        How far the variant may depart from the image.

    Returns
    -------
    image, labels : numpy.ndarray
        A quarter turn swaps H and W. What a warp brings in from outside the image is labelled -1.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> variant, labels = keras_w3.augment(rng, keras_w3.normalise(image), truth)
    >>> variant.shape, labels.shape
    ((256, 256, 1), (256, 256))
    """
    if not hasattr(rng, "uniform"):
        raise wrong("rng", "a numpy.random.Generator", rng)
    require_normalised("image", image, labels)
    limits = limits or Augmentation()
    height, width = labels.shape
    centre = np.array([height // 2, width // 2])
    coordinates = draw_coordinates(rng, centre, (height, width), limits)
    image, labels, _ = warp_patch(rng, image, labels, coordinates, k, limits)
    image, labels = vary_crop(rng, image, [labels], limits)
    return image, labels
