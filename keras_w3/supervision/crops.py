"""Training crops. Warping and weighing are costly, so each large patch yields several crops."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from keras_w3.errors import InputError
from keras_w3.labels.cells import cell_centres, median_diameter
from keras_w3.settings import BETA_PER_DIAMETER, SIGMA_PER_DIAMETER, Settings
from keras_w3.supervision.artefacts import Scene, add_artefacts_or_blank, cell_brightness
from keras_w3.supervision.augmentation import vary_crop, warp_patch
from keras_w3.supervision.baselines import balanced_weights, unet_weights
from keras_w3.supervision.classes import count_classes, three_classes
from keras_w3.supervision.depth import distance_map
from keras_w3.supervision.warp import draw_coordinates, nearest
from keras_w3.supervision.weights import triplex_weights

CROPS_PER_PATCH = 8
# The other windows fall anywhere, so that empty areas and debris are seen too.
SHARE_AIMED_AT_CELLS = 0.8
PATCHES_FOR_MEAN_WEIGHT = 32


class Crops(NamedTuple):
    """Stacks of crops: `image` is [N, S, S, C], the others [N, S, S]."""

    image: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    depth: np.ndarray
    unchecked: np.ndarray


class CropSampler:
    """An endless, numbered series of patches. Each depends on the seed and its number alone."""

    def __init__(
        self,
        images: Sequence[np.ndarray],
        labels: Sequence[np.ndarray],
        settings: Settings,
        unchecked: Sequence[np.ndarray] | None = None,
        normalise: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        """Measure the training set's classes, cell size and mean weight.

        Given the model's `normalise`, some patches get an artefact and go through it again.
        """
        self.normalise = normalise
        self.images, self.labels, self.settings = images, labels, settings
        self.unchecked = unchecked or [np.broadcast_to(False, each.shape) for each in labels]
        self.centres = [cell_centres(each) for each in labels]
        cell_counts = np.array([len(centres) for centres in self.centres])
        if not cell_counts.any():
            raise InputError("The labels hold no cell. Give each cell a value above 0.")
        self.limits = settings.augmentation.for_cells(int(cell_counts.sum()))
        # The root is a compromise between sampling all images equally and all cells equally.
        shares = np.sqrt(cell_counts + 1) * [(each >= 0).any() for each in labels]
        self.image_shares = shares / shares.sum()
        self.class_counts = count_classes(three_classes(each, settings.k) for each in labels)
        self.diameter = diameter = median_diameter(labels)
        self.beta = settings.beta or BETA_PER_DIAMETER * diameter
        self.sigma = settings.sigma or SIGMA_PER_DIAMETER * diameter
        self.mean_weight = float(
            np.mean([self._draw(number).weights for number in range(PATCHES_FOR_MEAN_WEIGHT)])
        )

    def crops(self, patch_number: int) -> Crops:
        """Return the crops of one patch, with weights scaled to a mean of 1 over the series."""
        crops = self._draw(patch_number)
        return crops._replace(weights=crops.weights / self.mean_weight)

    def _draw(self, patch_number: int) -> Crops:
        rng = np.random.default_rng([self.settings.seed, patch_number])
        size = self.settings.crop_size
        index = rng.choice(len(self.images), p=self.image_shares)
        image, labels = self.images[index], self.labels[index]
        shape = np.clip(labels.shape, size, 2 * size)
        centre = _draw_corner(rng, labels.shape, shape, self.centres[index]) + shape // 2
        coordinates = draw_coordinates(rng, centre, (shape[0], shape[1]), self.limits)
        image, labels, classes = warp_patch(
            rng, image, labels, coordinates, self.settings.k, self.limits
        )
        limits = self.limits
        unchecked = nearest(self.unchecked[index], coordinates, False).astype(np.float32)
        if self.normalise and rng.random() < self.limits.spoilt_share:
            scene = add_artefacts_or_blank(rng, Scene(image, labels, self.diameter))
            image, classes = (
                self.normalise(scene.image),
                three_classes(scene.labels, self.settings.k),
            )
            # An artefact is known to be no cell.
            unchecked, labels = unchecked * ~scene.is_covered, scene.labels
            limits = self.limits.for_brightness(cell_brightness(image, labels))
        targets = (classes, self._weigh(classes, labels), distance_map(labels), unchecked)
        centres = cell_centres(labels)
        crops = []
        for _ in range(CROPS_PER_PATCH):
            top, left = _draw_corner(rng, labels.shape, np.array([size, size]), centres)
            window = np.s_[top : top + size, left : left + size]
            crops.append(vary_crop(rng, image[window], [t[window] for t in targets], limits))
        return Crops(*map(np.stack, zip(*crops, strict=True)))

    def _weigh(self, classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        match self.settings.loss:
            case "bwm":
                return balanced_weights(classes, self.class_counts)
            case "unet":
                return unet_weights(classes, self.class_counts, labels)
            case "lovasz":
                return (classes >= 0).astype(np.float32)
        return triplex_weights(
            classes, self.class_counts, self.beta, self.sigma, self.settings.tempered
        )


def _draw_corner(
    rng: np.random.Generator, bounds: tuple[int, ...], window: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """Place a window within `bounds`, usually over one of the cells at `centres`."""
    if len(centres) and rng.random() < SHARE_AIMED_AT_CELLS:
        aim = centres[rng.integers(len(centres))] + window * rng.uniform(-0.35, 0.35, 2)
    else:
        aim = rng.uniform(0, bounds)
    return np.clip(aim - window / 2, 0, np.maximum(bounds - window, 0)).astype(int)
