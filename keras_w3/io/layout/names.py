"""The names by which images are paired with annotations, and their results are called."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import Path

from keras_w3.errors import UsageError
from keras_w3.io.annotations.reading import OUTLINE_READERS
from keras_w3.io.layout.suffixes import (
    ANNOTATION_STEM_ENDING,
    MASKS_STEM_ENDING,
    RESULT_STEM_ENDINGS,
)

_MASK_ENDING = re.compile(rf"({MASKS_STEM_ENDING}|_cp_masks|_masks?)$", re.IGNORECASE)
# This matches the endings of names such as x_rois.zip and x.ome.tif.geojson.
_OUTLINES_ENDING = re.compile(
    r"((\.ome)?\.(tiff?|png|jpe?g|bmp|nd2|czi|lif|zarr|lsm|stk|svs|ndpi|qptiff|scn|bif))?"
    r"([ _-](rois|roiset))?$",
    re.IGNORECASE,
)
# The Cell Tracking Challenge names the annotations of frame t000 man_seg000 or man_track000.
_CHALLENGE_TRUTH = re.compile(r"^man_(seg|track)(?=\d+$)")


def stem_of(path: Path) -> str:
    """Return "x" for both x.tif and x.ome.tif."""
    return re.sub(r"\.ome$", "", path.stem, flags=re.IGNORECASE)


def distinct_names(images: Collection[Path]) -> dict[Path, str]:
    """Name each image by its stem. Namesakes get their folders before it, or else their suffix."""
    names = with_folders({image: stem_of(image) for image in images})
    for twins in _sharing_a_name(names):
        for image in twins:
            names[image] += image.name.removeprefix(stem_of(image)).replace(".", "_")
    index_by_name((name_key(name), image) for image, name in names.items())
    return names


def with_folders(names: dict[Path, str]) -> dict[Path, str]:
    """Where files share a name, put the folders in which their paths differ before it."""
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
    """Fold case and accents, since some file systems do not tell such names apart."""
    return unicodedata.normalize("NFC", name).casefold()


def is_result(path: Path) -> bool:
    return stem_of(path).endswith(RESULT_STEM_ENDINGS)


def is_own_annotation(path: Path) -> bool:
    """Return whether `annotate` saved this file, which then holds any earlier annotation too."""
    return path.name.endswith(f"{ANNOTATION_STEM_ENDING}.geojson")


def is_named_as_mask(path: Path) -> bool:
    return bool(_MASK_ENDING.search(stem_of(path)))


def is_challenge_truth(path: Path) -> bool:
    return bool(_CHALLENGE_TRUTH.search(stem_of(path)))


def image_key(path: Path) -> str:
    # macOS and other systems spell the same accent differently.
    return unicodedata.normalize("NFC", stem_of(path))


def mask_key(path: Path) -> str:
    """Return the stem of the image that this annotation or prediction is named after."""
    key = image_key(path)
    if is_own_annotation(path):
        return key.removesuffix(ANNOTATION_STEM_ENDING)
    if path.suffix.lower() in OUTLINE_READERS:
        key = _OUTLINES_ENDING.sub("", key)
    return _CHALLENGE_TRUTH.sub("t", _MASK_ENDING.sub("", key))


def index_by_name(entries: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    index: dict[str, Path] = {}
    for key, path in entries:
        if index.setdefault(key, path) != path:
            raise UsageError(
                f"{index[key]} and {path} have the same name. Rename one, or use them in separate"
                " runs."
            )
    return index
