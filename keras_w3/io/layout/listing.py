"""Telling the images, annotations and results in a folder apart, mostly by their names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_w3.errors import UsageError
from keras_w3.io.annotations.npy import ARRAY_SUFFIX
from keras_w3.io.annotations.reading import outline_sets_in
from keras_w3.io.images.field import Field
from keras_w3.io.images.formats.opening import continues_another
from keras_w3.io.images.formats.recognition import is_image_file
from keras_w3.io.layout.names import (
    image_key,
    is_challenge_truth,
    is_named_as_mask,
    is_own_annotation,
    is_result,
    mask_key,
)
from keras_w3.io.layout.suffixes import RUN_FILES, SAVED_MODEL_FILE
from keras_w3.io.layout.walking import files_in, without_looping_links

# These may hold images, but as often hold weights, tables or a film of the results.
_ARRAYS_AND_VIDEOS = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".avi", ".mov", ".mp4", ".mkv")


@dataclass(frozen=True)
class Listing:
    """The `images` that were found, and the reason why each other file was passed over."""

    images: list[Path]
    passed_over: dict[Path, str]


def find_images(inputs: Sequence[Path]) -> Listing:
    """List the given files, and the images in the given folders and their subfolders."""
    images: dict[Path, Path] = {}
    others: dict[Path, tuple[Path, str]] = {}
    for source in without_looping_links(inputs) or inputs:
        reasons = {source: ""} if is_one_file(existing(source)) else _sort_out(source)
        if all(reasons.values()):
            raise UsageError(
                f"{source}: holds no images. Give a folder with TIFF, PNG or other image files."
            )
        for path, reason in reasons.items():
            # Two inputs may lead to one file.
            real_path = path.parent.resolve() / path.name
            if reason:
                others[real_path] = path, reason
            else:
                images[real_path] = path
    passed_over = dict(others[real_path] for real_path in others if real_path not in images)
    return Listing(list(images.values()), passed_over)


def is_one_file(path: Path) -> bool:
    """Return whether this is a file, or an OME-Zarr image, which is stored as a folder."""
    return path.is_file() or path.suffix.lower() == ".zarr"


def annotations_in(source: Path) -> list[Path]:
    """List the label images and the files of outlines, which may lie in any subfolder."""
    if is_one_file(source):
        return outline_sets_in(source) or [source]
    masks, mask_folder = masks_in(source), subfolder(source, "masks")
    outlines = outlines_in(source)
    stems = {_stem_to_pair(mask) for mask in masks}
    if mask_folder.name.lower() == "masks":
        # ROIs kept elsewhere are what these masks were made from.
        return masks + [
            path
            for path in outlines
            if path.is_relative_to(mask_folder)
            or is_own_annotation(path)
            or _stem_to_pair(path) not in stems
        ]
    # An array with just an image's name may be that image, so any other annotation comes first.
    named = {_stem_to_pair(path) for path in [*filter(is_named_as_mask, masks), *outlines]}
    arrays = [path for path in _arrays_in(source, False) if _stem_to_pair(path) in stems - named]
    outlines += [path for path in arrays if path not in masks]
    if any(_stem_to_pair(path) in stems or is_nameless_roi_set(path) for path in outlines):
        # Pictures that come with outlines are the images, unless their name says otherwise.
        images = set(images_in(source))
        masks = [m for m in masks if m not in images and not is_result(m)]
    return masks + _masks_beside_images_below(source) + outlines


def outlines_in(folder: Path) -> list[Path]:
    """List the files of outlines in all subfolders. A COCO file gives an entry for each image."""
    files = [path for path in files_in(folder, recursive=True) if not is_result(path)]
    return [found for path in files for found in outline_sets_in(path)]


def _arrays_in(folder: Path, recursive: bool) -> list[Path]:
    """List the .npy files, but for Cellpose's _seg.npy, which is a pickle."""
    arrays = [path for path in files_in(folder, recursive) if path.suffix.lower() == ARRAY_SUFFIX]
    return [path for path in arrays if not path.stem.endswith("_seg")]


def _masks_beside_images_below(source: Path) -> list[Path]:
    """List masks beside their image in a subfolder, such as day1/x_masks.tif for day1/x.tif."""
    files = pictures_in(source) + _arrays_in(source, recursive=True)
    below = [path for path in files if path.parent != source and not is_result(path)]
    images = {(path.parent, _stem_to_pair(path)) for path in below if not is_named_as_mask(path)}
    return [p for p in below if is_named_as_mask(p) and (p.parent, _stem_to_pair(p)) in images]


def masks_beside(fields: Sequence[Field]) -> list[Path]:
    """List the files that are named as masks in the folders where these fields begin."""
    folders = sorted({each.path.parent for each in fields})
    files = (path for folder in folders for path in files_in(folder, recursive=False))
    named = (path for path in files if is_named_as_mask(path) and not is_result(path))
    return list(filter(is_image_file, named))


def _stem_to_pair(path: Path) -> str:
    return mask_key(path).removesuffix("_img")


def is_nameless_roi_set(path: Path) -> bool:
    """Return whether the file has Fiji's default name, RoiSet.zip, which names no image."""
    return path.name.lower() == "roiset.zip"


def masks_in(source: Path) -> list[Path]:
    """List the label images: those in masks/, or else those named as masks, or else all."""
    folder = subfolder(source, "masks")
    is_mask_folder = folder.name.lower() == "masks"
    files, arrays = pictures_in(folder, is_mask_folder), _arrays_in(folder, is_mask_folder)
    files += arrays if is_mask_folder or not files else filter(is_named_as_mask, arrays)
    # Our own results may lie beside the annotations, and count only where they are all there is.
    others = [path for path in files if not is_result(path)]
    named = [path for path in others if is_named_as_mask(path)]
    if named and not is_mask_folder:
        return named
    return others or [path for path in files if is_named_as_mask(path)]


def images_in(folder: Path) -> list[Path]:
    return [path for path, reason in _sort_out(folder).items() if not reason]


def _sort_out(folder: Path) -> dict[Path, str]:
    """Return every file in `folder` with the reason why it is no image, or "" for an image."""
    files = [folder] if is_one_file(folder) else files_in(folder, recursive=True)
    pictures = set(filter(is_image_file, files))
    stems = {image_key(path).removesuffix("_img") for path in pictures}

    def reason_for(path: Path) -> str:
        folders = [folder.name, *path.relative_to(folder).parts[:-1]]
        if is_result(path) or path.name in RUN_FILES:
            return "written by keras-w3"
        if path.name == SAVED_MODEL_FILE:
            return "part of a model"
        if "masks" in map(str.lower, folders):
            return "in a folder called masks"
        if path.suffix.lower() in _ARRAYS_AND_VIDEOS:
            return "arrays and videos are not supported"
        if path not in pictures:
            return "of no known image format"
        if "_thumb" in path.name.lower() and continues_another(path):
            return "a thumbnail"
        if image_key(path).lower().endswith("_mask"):
            # Without an image of its own this may name a stain, such as Cell_Mask.
            return "named as the mask of another image" if mask_key(path) in stems else ""
        return "named as a mask" if is_named_as_mask(path) or is_challenge_truth(path) else ""

    return {path: reason_for(path) for path in files}


def pictures_in(source: Path, recursive: bool = True) -> list[Path]:
    """List the files of an image format, which may be images, masks or results."""
    if is_one_file(source):
        return [source]
    return list(filter(is_image_file, files_in(source, recursive)))


def subfolder(folder: Path, name: str) -> Path:
    """Return the subfolder of that name in upper or lower case, or else the folder itself."""
    return next((p for p in folder.glob("*") if p.name.lower() == name and p.is_dir()), folder)


def existing(path: Path) -> Path:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder. Check the path.")
    return path
