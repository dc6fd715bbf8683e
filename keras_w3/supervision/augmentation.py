"""The augmentations in their order. Targets are made after the warp, so they are true to it."""

import numpy as np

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
    """The costly augmentations: return the image, labels and classes of a warped patch."""
    image, labels = warp(image, labels, coordinates)
    classes = three_classes(labels, k)
    amount = limits.touching_contrast * rng.uniform(-1, 1)
    return modulate_touching(image, classes, amount), labels, classes


def vary_crop(
    rng: np.random.Generator, image: np.ndarray, targets: list[np.ndarray], limits: Augmentation
) -> list[np.ndarray]:
    """The cheap augmentations: return the image and then `targets`, all in one orientation."""
    orientation = int(rng.integers(8))
    return [orient(array, orientation) for array in (vary_exposure(rng, image, limits), *targets)]


def augment(
    rng: np.random.Generator,
    image: np.ndarray,
    labels: np.ndarray,
    k: int = Settings.k,
    limits: Augmentation | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a random variant of a normalised `image` [H, W, C] and its `labels` [H, W].

    A quarter turn swaps H and W. What a warp brings in from outside the image is labelled -1.
    """
    limits = limits or Augmentation()
    height, width = labels.shape
    centre = np.array([height // 2, width // 2])
    coordinates = draw_coordinates(rng, centre, (height, width), limits)
    image, labels, _ = warp_patch(rng, image, labels, coordinates, k, limits)
    image, labels = vary_crop(rng, image, [labels], limits)
    return image, labels
