"""Finding images in folders, and pairing them with masks by stem."""

import glob
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from keras_w3.errors import InputError, UsageError
from keras_w3.io.pixels import READABLE_SUFFIXES

logger = logging.getLogger(__name__)

# Found, so that they are reported as unsupported and not passed over in silence.
_OTHER_IMAGE_SUFFIXES = (
    ".nd2",
    ".czi",
    ".lif",
    ".lsm",
    ".vsi",
    ".ims",
    ".oib",
    ".oir",
    ".svs",
    ".ndpi",
    ".dv",
    ".stk",
    ".bmp",
    ".gif",
)
_MASK_ENDING = re.compile(r"(_w3_masks|_cp_masks|_masks?)$", re.IGNORECASE)
_RESULT_ENDING = re.compile(r"_w3_(masks|overlay|probabilities|mistakes)$")


def stem_of(path: Path) -> str:
    """`x` for `x.tif` and `x.ome.tif`."""
    return re.sub(r"\.ome$", "", path.stem, flags=re.IGNORECASE)


def find_images(inputs: Sequence[Path]) -> list[Path]:
    """List the given files, and the images in the given folders and their subfolders."""
    found: dict[Path, Path] = {}
    for path in inputs:
        images = [path] if _existing(path).is_file() else _images_in(path)
        if not images:
            raise UsageError(
                f"{path}: holds no images. Give a folder with TIFF, PNG or JPEG files."
            )
        found.update({image.parent.resolve() / image.name: image for image in images})
    # Compared without case, since results may go to a disk that ignores it.
    _index((_key(image).casefold(), image) for image in found.values())
    return list(found.values())


def find_training_pairs(folder: Path) -> list[tuple[Path, Path]]:
    """Pair `images/x.*` with `masks/x.*`, or `x.*` with `x_masks.*` beside it."""
    if not _existing(folder).is_dir():
        raise UsageError(f"{folder}: is a file. Give a folder with images/ and masks/.")
    images = _images_in(_subfolder(folder, "images"))
    if not images:
        raise UsageError(f"{folder}: holds no images. Give a folder with images/ and masks/.")
    _index((_key(image), image) for image in images)
    masks = sorted(set(_masks_in(folder)) - set(images))
    pairs = pair_with_masks(images, masks, folder)
    for unused in sorted(set(masks) - set(pairs.values())):
        logger.warning("%s: has no image, and is left out.", unused)
    return list(pairs.items())


def find_truth(images: Sequence[Path], truth: Path) -> dict[Path, Path]:
    """Return each image's mask in `truth`, which is a folder or, for one image, a file."""
    if _existing(truth).is_file() and len(images) == 1:
        return {images[0]: truth}
    own_files = {image.resolve() for image in images}
    return pair_with_masks(
        images, [mask for mask in _masks_in(truth) if mask.resolve() not in own_files], truth
    )


def pair_predictions(predicted: Path, truth: Path) -> dict[str, tuple[Path, Path]]:
    """Return (predicted, true) label files by stem. In two folders, none may be left over."""
    files = _pictures(_existing(predicted), "*")
    files = [p for p in files if stem_of(p).endswith("_w3_masks")] or _masks_in(predicted)
    if not files:
        raise UsageError(f"{predicted}: holds no label images. Give the folder that segment wrote.")
    by_stem = _index((_mask_key(path), path) for path in files)
    if _existing(truth).is_file() and len(files) == 1:
        return {stem: (path, truth) for stem, path in by_stem.items()}
    true_by_stem = _index((_mask_key(path), path) for path in _masks_in(truth))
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


def pair_with_masks(images: Sequence[Path], masks: Sequence[Path], where: Path) -> dict[Path, Path]:
    by_stem = _index((_mask_key(mask), mask) for mask in masks)
    return {image: _mask_for(_key(image), image, by_stem, where) for image in images}


def _mask_for(stem: str, path: Path, masks: dict[str, Path], where: Path) -> Path:
    mask = masks.get(stem) or masks.get(stem.removesuffix("_img"))
    if mask is None:
        raise InputError(
            f"{path}: has no mask in {where}. Add masks/{stem}.tif or {stem}_masks.tif"
            " (or .png), or move this file away."
        )
    return mask


def _masks_in(source: Path) -> list[Path]:
    """All of masks/, or else the files that are named as masks or, if there are none, all."""
    folder = _subfolder(source, "masks")
    files = _pictures(folder) if folder.name.lower() == "masks" else _pictures(folder, "*")
    # Our own results may lie beside the annotations, and count only where they are all there is.
    others = [path for path in files if not _RESULT_ENDING.search(stem_of(path))]
    named = [path for path in others if _MASK_ENDING.search(stem_of(path))]
    if named and folder.name.lower() != "masks":
        return named
    return others or [path for path in files if _MASK_ENDING.search(stem_of(path))]


def _images_in(folder: Path) -> list[Path]:
    files = _pictures(folder)
    stems = {_key(path).removesuffix("_img") for path in files}

    def is_image(path: Path) -> bool:
        folders = [folder.name, *path.relative_to(folder).parts[:-1]]
        if "masks" in map(str.lower, folders) or _RESULT_ENDING.search(stem_of(path)):
            return False
        if _key(path).lower().endswith("_mask"):
            # Without an image of its own this may name a stain, such as Cell_Mask.
            return _mask_key(path) not in stems
        return not _MASK_ENDING.search(stem_of(path))

    return list(filter(is_image, files))


def _pictures(source: Path, pattern: str = "**/*") -> list[Path]:
    if source.is_file():
        return [source]
    # Unlike Path.glob, this follows links to folders and passes over hidden files.
    paths = (source / name for name in glob.glob(pattern, root_dir=source, recursive=True))  # noqa: PTH207
    suffixes = READABLE_SUFFIXES + _OTHER_IMAGE_SUFFIXES
    return sorted(path for path in paths if path.suffix.lower() in suffixes and not path.is_dir())


def _subfolder(folder: Path, name: str) -> Path:
    """The subfolder of that name in any case, or else the folder itself."""
    return next((p for p in folder.glob("*") if p.name.lower() == name and p.is_dir()), folder)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder. Check the path.")
    return path


def _key(path: Path) -> str:
    # macOS and other systems spell the same accent differently.
    return unicodedata.normalize("NFC", stem_of(path))


def _mask_key(path: Path) -> str:
    return _MASK_ENDING.sub("", _key(path))


def _index(entries: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    index: dict[str, Path] = {}
    for key, path in entries:
        if index.setdefault(key, path) != path:
            raise UsageError(
                f"{index[key]} and {path} have the same name. Rename one, or run them apart."
            )
    return index
