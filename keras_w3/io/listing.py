"""Telling the images, annotations and results in a folder apart, by their names."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from keras_w3.errors import UsageError
from keras_w3.io.annotations import OUTLINE_READERS
from keras_w3.io.formats.opening import READER_OF
from keras_w3.io.imagej import is_other_archive
from keras_w3.io.model_folder import SAVED_MODEL_FILE

logger = logging.getLogger(__name__)

# Found, so that they are reported as unsupported and not passed over in silence.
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
_MASK_ENDING = re.compile(r"(_w3_masks|_cp_masks|_masks?)$", re.IGNORECASE)
# As in x_rois.zip and x.ome.tif.geojson.
_OUTLINES_ENDING = re.compile(
    r"((\.ome)?\.(tiff?|png|jpe?g|nd2|czi|lif|zarr))?([ _-](rois|roiset))?$", re.IGNORECASE
)
_RESULT_ENDING = re.compile(r"_w3_(masks|overlay|probabilities|rois|cells|mistakes|inspect)$")
SUGGESTIONS_ENDING = "_w3_suggestions"
# The Cell Tracking Challenge's annotations of frame t000.
_CHALLENGE_TRUTH = re.compile(r"^man_(seg|track)(?=\d+$)")


def stem_of(path: Path) -> str:
    """`x` for `x.tif` and `x.ome.tif`."""
    return re.sub(r"\.ome$", "", path.stem, flags=re.IGNORECASE)


def distinct_names(images: Collection[Path]) -> dict[Path, str]:
    """Each image's stem. Those that share one get their folders before it, or else their suffix."""
    names = with_folders({image: stem_of(image) for image in images})
    for twins in _sharing_a_name(names):
        for image in twins:
            names[image] += image.name.removeprefix(stem_of(image)).replace(".", "_")
    index_by_name((name_key(name), image) for image, name in names.items())
    return names


def with_folders(names: dict[Path, str]) -> dict[Path, str]:
    """Put before each name that files share the folders in which they differ."""
    longer = dict(names)
    for twins in _sharing_a_name(names):
        folders = [Path(os.path.normpath(path.absolute())).parent for path in twins]
        levels = zip(*(folder.parts for folder in folders), strict=False)
        common = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        for path, folder in zip(twins, folders, strict=True):
            longer[path] = "_".join([*folder.parts[max(common, 1) :], names[path]])
    return longer


def _sharing_a_name(names: dict[Path, str]) -> list[list[Path]]:
    groups = defaultdict(list)
    for image, name in names.items():
        groups[name_key(name)].append(image)
    return [group for group in groups.values() if len(group) > 1]


def name_key(name: str) -> str:
    """The same for names that some disk takes for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def find_images(inputs: Sequence[Path]) -> list[Path]:
    """List the given files, and the images in the given folders and their subfolders."""
    found: dict[Path, Path] = {}
    for path in inputs:
        images = [path] if is_one_file(existing(path)) else images_in(path)
        if not images:
            raise UsageError(f"{path}: holds no images. Give a folder with TIFF files or the like.")
        found.update({image.parent.resolve() / image.name: image for image in images})
    return list(found.values())


def is_one_file(path: Path) -> bool:
    """An OME-Zarr image is a folder."""
    return path.is_file() or path.suffix.lower() == ".zarr"


def annotations_in(source: Path) -> list[Path]:
    """The label images, and the files of outlines, which may lie in any subfolder."""
    if is_one_file(source):
        return [source]
    masks, mask_folder = masks_in(source), subfolder(source, "masks")
    outlines = [
        path
        for path in _files_in(source, OUTLINE_READERS, recursive=True)
        if not _RESULT_ENDING.search(path.stem) and not is_other_archive(path)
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
        masks = [m for m in masks if m not in images and not _RESULT_ENDING.search(stem_of(m))]
    return masks + outlines


def _stem_to_pair(path: Path) -> str:
    return mask_key(path).removesuffix("_img")


def is_nameless_roi_set(path: Path) -> bool:
    """Whether this has the name that Fiji proposes."""
    return path.name.lower() == "roiset.zip"


def masks_in(source: Path) -> list[Path]:
    """All of masks/, or else the files that are named as masks or, if there are none, all."""
    folder = subfolder(source, "masks")
    files = pictures_in(folder, recursive=folder.name.lower() == "masks")
    # Our own results may lie beside the annotations, and count only where they are all there is.
    others = [path for path in files if not _RESULT_ENDING.search(stem_of(path))]
    named = [path for path in others if _MASK_ENDING.search(stem_of(path))]
    if named and folder.name.lower() != "masks":
        return named
    return others or [path for path in files if _MASK_ENDING.search(stem_of(path))]


def images_in(folder: Path) -> list[Path]:
    files = pictures_in(folder)
    stems = {image_key(path).removesuffix("_img") for path in files}

    def is_image(path: Path) -> bool:
        folders = [folder.name, *path.relative_to(folder).parts[:-1]]
        if "masks" in map(str.lower, folders) or _RESULT_ENDING.search(stem_of(path)):
            return False
        if _CHALLENGE_TRUTH.search(stem_of(path)):
            return False
        if image_key(path).lower().endswith("_mask"):
            # Without an image of its own this may name a stain, such as Cell_Mask.
            return mask_key(path) not in stems
        return not _MASK_ENDING.search(stem_of(path))

    return list(filter(is_image, files))


def pictures_in(source: Path, recursive: bool = True) -> list[Path]:
    if is_one_file(source):
        return [source]
    return _files_in(source, (*READER_OF, *_OTHER_IMAGE_SUFFIXES), recursive)


def _files_in(source: Path, suffixes: Container[str], recursive: bool) -> list[Path]:
    found = []
    for folder, subfolders, files in os.walk(source, onerror=_say_unlisted, followlinks=True):
        if SAVED_MODEL_FILE in files:
            # The pictures beside it are a model's plots.
            continue
        stores = [name for name in subfolders if name.lower().endswith(".zarr")]
        found += [Path(folder, name) for name in files + stores if not name.startswith(".")]
        subfolders[:] = [n for n in subfolders if recursive and n[0] != "." and n not in stores]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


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


def image_key(path: Path) -> str:
    # macOS and other systems spell the same accent differently.
    return unicodedata.normalize("NFC", stem_of(path))


def mask_key(path: Path) -> str:
    """The stem of the image that this annotation or prediction is named after."""
    key = image_key(path)
    if path.suffix.lower() in OUTLINE_READERS:
        key = _OUTLINES_ENDING.sub("", key)
    return _CHALLENGE_TRUTH.sub("t", _MASK_ENDING.sub("", key))


def index_by_name(entries: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    index: dict[str, Path] = {}
    for key, path in entries:
        if index.setdefault(key, path) != path:
            raise UsageError(
                f"{index[key]} and {path} have the same name. Rename one, or run them apart."
            )
    return index
