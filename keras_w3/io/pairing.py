"""Pairing images and predictions with masks, by stem."""

import logging
from collections.abc import Sequence
from pathlib import Path

from keras_w3.errors import InputError, UsageError
from keras_w3.io.listing import (
    existing,
    image_key,
    images_in,
    index_by_name,
    mask_key,
    masks_in,
    pictures_in,
    stem_of,
    subfolder,
)

logger = logging.getLogger(__name__)


def find_training_pairs(folder: Path) -> list[tuple[Path, Path]]:
    """Pair `images/x.*` with `masks/x.*`, or `x.*` with `x_masks.*` beside it."""
    if not existing(folder).is_dir():
        raise UsageError(f"{folder}: is a file. Give a folder with images/ and masks/.")
    images = images_in(subfolder(folder, "images"))
    if not images:
        raise UsageError(f"{folder}: holds no images. Give a folder with images/ and masks/.")
    index_by_name((image_key(image), image) for image in images)
    masks = sorted(set(masks_in(folder)) - set(images))
    pairs = _with_masks(images, masks, folder)
    for unused in sorted(set(masks) - set(pairs.values())):
        logger.warning("%s: has no image, and is left out.", unused)
    return list(pairs.items())


def find_truth(images: Sequence[Path], truth: Path) -> dict[Path, Path]:
    """Return each image's mask in `truth`, which is a folder or, for one image, a file."""
    if existing(truth).is_file() and len(images) == 1:
        return {images[0]: truth}
    own_files = {image.resolve() for image in images}
    return _with_masks(
        images, [mask for mask in masks_in(truth) if mask.resolve() not in own_files], truth
    )


def pair_predictions(predicted: Path, truth: Path) -> dict[str, tuple[Path, Path]]:
    """Return (predicted, true) label files by stem. In two folders, none may be left over."""
    files = pictures_in(existing(predicted), "*")
    files = [p for p in files if stem_of(p).endswith("_w3_masks")] or masks_in(predicted)
    if not files:
        raise UsageError(f"{predicted}: holds no label images. Give the folder that segment wrote.")
    by_stem = index_by_name((mask_key(path), path) for path in files)
    if existing(truth).is_file() and len(files) == 1:
        return {stem: (path, truth) for stem, path in by_stem.items()}
    true_by_stem = index_by_name((mask_key(path), path) for path in masks_in(truth))
    pairs = {
        stem: (path, _mask_for(stem, path, true_by_stem, truth)) for stem, path in by_stem.items()
    }
    unpredicted = sorted(set(true_by_stem.values()) - {true for _, true in pairs.values()})
    if predicted.is_dir() and unpredicted:
        raise InputError(
            f"{unpredicted[0]}: has no prediction in {predicted}."
            " Segment its image, or move this mask away."
        )
    return pairs


def _with_masks(images: Sequence[Path], masks: Sequence[Path], where: Path) -> dict[Path, Path]:
    by_stem = index_by_name((mask_key(mask), mask) for mask in masks)
    return {image: _mask_for(image_key(image), image, by_stem, where) for image in images}


def _mask_for(stem: str, path: Path, masks: dict[str, Path], where: Path) -> Path:
    mask = masks.get(stem) or masks.get(stem.removesuffix("_img"))
    if mask is None:
        raise InputError(
            f"{path}: has no mask in {where}. Add masks/{stem}.tif or {stem}_masks.tif"
            " (or .png), or move this file away."
        )
    return mask
