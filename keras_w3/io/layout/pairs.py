"""The rules by which an annotation's name tells its image, and the pairs that result."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from keras_w3.errors import InputError, UsageError
from keras_w3.io.annotations.coco import coco_file_of
from keras_w3.io.images.field import Field, ImageSource
from keras_w3.io.layout.listing import (
    images_in,
    is_nameless_roi_set,
)
from keras_w3.io.layout.names import image_key, is_own_annotation, mask_key, stem_of, with_folders

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pairing:
    """Images with their annotations, why other images have none, and the annotations left over.

    `overruled` are annotations whose image also has a file in masks/ or one from `annotate`, each
    with that file. A field is listed as a file of its name, which `fields` maps to it. `unusable`
    files make no field. `waiting` images have no annotation, in a folder where that is no mistake.
    """

    pairs: list[tuple[Path, Path]]
    missing: dict[Path, str]
    ambiguous: list[str]
    unused: list[Path]
    overruled: dict[Path, Path] = field(default_factory=dict)
    fields: dict[Path, Field] = field(default_factory=dict)
    unusable: dict[Path, str] = field(default_factory=dict)
    waiting: list[Path] = field(default_factory=list)

    def source(self, image: Path) -> ImageSource:
        """Return what to open for one of the images."""
        return self.fields.get(image, image)

    @property
    def left_out(self) -> dict[Path, str]:
        """The files that are not read, each with the reason."""
        unused = dict.fromkeys(self.unused, "has no image, and is left out")
        overruled = {
            outlines: f"is left out in favour of {mask}. If it has corrections, move that file away"
            for outlines, mask in self.overruled.items()
        }
        return self.unusable | unused | overruled

    @property
    def where_annotated(self) -> dict[Path, Path | None]:
        """Each image's annotation, or None if it has none yet."""
        pairs = dict(replace(self, missing={}).checked_with_warnings())
        return {image: pairs.get(image) for image in sorted([*pairs, *self.missing, *self.waiting])}

    def checked(self, may_miss: bool = False) -> list[tuple[Path, Path]]:
        if self.ambiguous:
            raise UsageError(self.ambiguous[0])
        if self.missing and not (may_miss and self.pairs):
            raise InputError(next(iter(self.missing.values())))
        return self.pairs

    def checked_with_warnings(self) -> list[tuple[Path, Path]]:
        pairs = self.checked()
        for path, reason in self.left_out.items():
            logger.warning("%s: %s.", path, reason)
        return pairs


def pair_by_name(
    files: Sequence[Path],
    annotations: Sequence[Path],
    key: Callable[[Path], str] = image_key,
    by_series: bool = False,
    other_stems: Mapping[Path, set[str]] | None = None,
) -> Pairing:
    """Pair each of `files` with the annotation that is named after it.

    `by_series` lets x_s1, x_s2 and so on annotate the images within the file x. An annotation may
    also be named after one of a file's `other_stems`.
    """
    by_stem, series_stems, own_stems = defaultdict(list), defaultdict(list), set(map(key, files))
    # Namesakes in different folders are told apart as `segment` tells their images apart.
    owners = {path: _owner_stems(path) for path in annotations}
    for annotation, name in with_folders({path: owners[path][0] for path in owners}).items():
        for stem in {*owners[annotation], name}:
            by_stem[stem].append(annotation)
    # An annotation tells its folder even where the namesakes of its image have none yet.
    namesakes = {key(path) for path in files if key(path) != image_key(path)} - by_stem.keys()
    for annotation in annotations if namesakes else []:
        parts = [*annotation.parent.parts, owners[annotation][0]]
        for stem in namesakes & {"_".join(parts[first:]) for first in range(len(parts))}:
            by_stem[stem].append(annotation)
    for stem in sorted(by_stem.keys() - own_stems) if by_series else []:
        if numbered := re.fullmatch(r"(.+)_s\d+", stem):
            series_stems[numbered[1]].append(stem)
    pairs, missing, ambiguous, unused = [], {}, [], set(annotations)
    overruled: dict[Path, Path] = {}
    for path in files:
        stem = key(path)
        whole = by_stem[stem] or by_stem[stem.removesuffix("_img")]
        if any(map(is_own_annotation, whole)):
            whole = sorted({*whole, *by_stem[stem.removesuffix("_img")]})
        if other_stems:
            named_otherwise = (
                each for other in other_stems.get(path, ()) for each in by_stem[other]
            )
            whole = sorted({*whole, *named_otherwise})
        groups = [whole] if whole else [by_stem[each] for each in series_stems[stem]]
        for found in groups:
            unused.difference_update(found)
            own = list(filter(is_own_annotation, found))
            if len(own) == 1:
                pairs.append((path, own[0]))
                # An entry of a COCO file cannot be moved away, so it is not worth a warning.
                others = (each for each in found if each != own[0] and not coco_file_of(each))
                overruled |= dict.fromkeys(others, own[0])
            elif len(found) == 1:
                pairs.append((path, found[0]))
            else:
                ambiguous.append(f"{found[0]} and {found[1]} both annotate {path}. Move one away.")
        if not groups:
            # A series, or one of two namesakes, has a name that no file has.
            image = path if path.exists() else stem
            missing[path] = (
                f"{image}: has no mask or outlines. Add masks/{stem}.tif, {stem}_masks.tif,"
                f" {stem}.zip or {stem}.geojson to the annotations, or move this file away."
            ) + _on_unread_file_beside(path)
    return Pairing(pairs, missing, ambiguous, sorted(unused), overruled)


def _on_unread_file_beside(image: Path) -> str:
    """Return a sentence on a file that the user may take for this image's annotation, or ""."""
    reasons = {
        "_seg.npy": "is a pickle, which is never loaded: save Cellpose's masks as PNG or TIFF",
        ".json": "cannot be read as GeoJSON, LabelMe or COCO",
        ".csv": "is not a napari Shapes layer",
    }
    for ending, reason in reasons.items():
        if (other := image.with_name(stem_of(image) + ending)).is_file():
            return f" {other.name} {reason}."
    return ""


def _owner_stems(annotation: Path) -> list[str]:
    """Return the stems that an annotation's image may have, the likeliest first."""
    if is_nameless_roi_set(annotation):
        beside = [path for path in images_in(annotation.parent) if path.parent == annotation.parent]
        if len(beside) == 1:
            return [image_key(beside[0])]
    return [mask_key(annotation), image_key(annotation)]
