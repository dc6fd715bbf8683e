"""Telling the images, annotations and results in a folder apart, by their names."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_w3.errors import UsageError
from keras_w3.io.annotations.imagej import is_other_archive
from keras_w3.io.annotations.reading import OUTLINE_READERS
from keras_w3.io.images.formats.opening import READER_OF
from keras_w3.io.layout.names import (
    image_key,
    is_challenge_truth,
    is_named_as_mask,
    is_result,
    mask_key,
)
from keras_w3.io.layout.suffixes import RUN_FILES, SAVED_MODEL_FILE

logger = logging.getLogger(__name__)

# These count as images, so that each gets an error which says how to convert it.
_OTHER_IMAGE_SUFFIXES = (
    ".lsm",
    ".vsi",
    ".ims",
    ".oib",
    ".oir",
    ".svs",
    ".ndpi",
    ".qptiff",
    ".scn",
    ".mrxs",
    ".oif",
    ".zvi",
    ".lof",
    ".dv",
    ".stk",
    ".bmp",
    ".gif",
)


@dataclass(frozen=True)
class Listing:
    """The `images` that were found, and for every other file the reason why it is none."""

    images: list[Path]
    passed_over: dict[Path, str]


def find_images(inputs: Sequence[Path]) -> Listing:
    """List the given files, and the images in the given folders and their subfolders."""
    images: dict[Path, Path] = {}
    others: dict[Path, tuple[Path, str]] = {}
    for source in inputs:
        reasons = {source: ""} if is_one_file(existing(source)) else _sort_out(source)
        if all(reasons.values()):
            raise UsageError(
                f"{source}: holds no images. Give a folder with TIFF files or the like."
            )
        for path, reason in reasons.items():
            # Two inputs may lead to one file.
            place = path.parent.resolve() / path.name
            if reason:
                others[place] = path, reason
            else:
                images[place] = path
    passed_over = dict(others[place] for place in others if place not in images)
    return Listing(list(images.values()), passed_over)


def is_one_file(path: Path) -> bool:
    """Whether this is a file, or an OME-Zarr image, which is stored as a folder."""
    return path.is_file() or path.suffix.lower() == ".zarr"


def annotations_in(source: Path) -> list[Path]:
    """The label images, and the files of outlines, which may lie in any subfolder."""
    if is_one_file(source):
        return [source]
    masks, mask_folder = masks_in(source), subfolder(source, "masks")
    outlines = [
        path
        for path in _walk(source, recursive=True)
        if path.suffix.lower() in OUTLINE_READERS
        and not is_result(path)
        and not is_other_archive(path)
    ]
    stems = {_stem_to_pair(mask) for mask in masks}
    if mask_folder.name.lower() == "masks":
        # ROIs kept elsewhere are what these masks were made from.
        return masks + [
            path
            for path in outlines
            if path.is_relative_to(mask_folder) or _stem_to_pair(path) not in stems
        ]
    if any(_stem_to_pair(path) in stems or is_nameless_roi_set(path) for path in outlines):
        # Pictures that come with outlines are the images, unless their name says otherwise.
        images = set(images_in(source))
        masks = [m for m in masks if m not in images and not is_result(m)]
    return masks + _masks_beside_images_below(source) + outlines


def _masks_beside_images_below(source: Path) -> list[Path]:
    """List the likes of day1/x_masks.tif, where day1/x.tif is an image."""
    below = [path for path in pictures_in(source) if path.parent != source and not is_result(path)]
    images = {(path.parent, _stem_to_pair(path)) for path in below if not is_named_as_mask(path)}
    return [p for p in below if is_named_as_mask(p) and (p.parent, _stem_to_pair(p)) in images]


def _stem_to_pair(path: Path) -> str:
    return mask_key(path).removesuffix("_img")


def is_nameless_roi_set(path: Path) -> bool:
    """Whether this has the name that Fiji proposes."""
    return path.name.lower() == "roiset.zip"


def masks_in(source: Path) -> list[Path]:
    """List the label images: those in masks/, or else those named as masks, or else all."""
    folder = subfolder(source, "masks")
    files = pictures_in(folder, recursive=folder.name.lower() == "masks")
    # Our own results may lie beside the annotations, and count only where they are all there is.
    others = [path for path in files if not is_result(path)]
    named = [path for path in others if is_named_as_mask(path)]
    if named and folder.name.lower() != "masks":
        return named
    return others or [path for path in files if is_named_as_mask(path)]


def images_in(folder: Path) -> list[Path]:
    return [path for path, reason in _sort_out(folder).items() if not reason]


def _sort_out(folder: Path) -> dict[Path, str]:
    """Return every file in `folder` with the reason why it is no image, or "" for an image."""
    files = [folder] if is_one_file(folder) else _walk(folder, recursive=True)
    stems = {image_key(path).removesuffix("_img") for path in files if _is_picture(path)}

    def reason_for(path: Path) -> str:
        folders = [folder.name, *path.relative_to(folder).parts[:-1]]
        if is_result(path) or path.name in RUN_FILES:
            return "written by keras-w3"
        if path.name == SAVED_MODEL_FILE:
            return "part of a model"
        if "masks" in map(str.lower, folders):
            return "in a folder called masks"
        if not _is_picture(path):
            return "of no known image format"
        if image_key(path).lower().endswith("_mask"):
            # Without an image of its own this may name a stain, such as Cell_Mask.
            return "named as the mask of another image" if mask_key(path) in stems else ""
        return "named as a mask" if is_named_as_mask(path) or is_challenge_truth(path) else ""

    return {path: reason_for(path) for path in files}


def pictures_in(source: Path, recursive: bool = True) -> list[Path]:
    """List the files of an image format, which may be images, masks or results."""
    return [source] if is_one_file(source) else list(filter(_is_picture, _walk(source, recursive)))


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in (*READER_OF, *_OTHER_IMAGE_SUFFIXES)


def _walk(source: Path, recursive: bool) -> list[Path]:
    """List the files that are not hidden. An OME-Zarr folder or a model counts as one file."""
    found = []
    for folder, subfolders, files in os.walk(source, onerror=_say_unlisted, followlinks=True):
        if SAVED_MODEL_FILE in files:
            files, subfolders[:] = [SAVED_MODEL_FILE], []
        stores = [name for name in subfolders if name.lower().endswith(".zarr")]
        found += [Path(folder, name) for name in files + stores if not name.startswith(".")]
        subfolders[:] = [n for n in subfolders if recursive and n[0] != "." and n not in stores]
    return sorted(found)


def _say_unlisted(error: OSError) -> None:
    if isinstance(error, PermissionError):
        logger.warning("%s: may not be read, and is left out.", error.filename)


def subfolder(folder: Path, name: str) -> Path:
    """The subfolder of that name in any case, or else the folder itself."""
    return next((p for p in folder.glob("*") if p.name.lower() == name and p.is_dir()), folder)


def existing(path: Path) -> Path:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder. Check the path.")
    return path
