"""Pairing images and predictions with their annotations, by name."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from keras_w3.errors import InputError, UsageError
from keras_w3.io.annotations.reading import outline_sets_in
from keras_w3.io.images.field import Field
from keras_w3.io.images.formats.opening import continues_another
from keras_w3.io.layout.fields import group_fields
from keras_w3.io.layout.listing import (
    annotations_in,
    existing,
    images_in,
    masks_beside,
    masks_in,
    outlines_in,
    pictures_in,
    subfolder,
)
from keras_w3.io.layout.names import (
    image_key,
    index_by_name,
    is_own_annotation,
    mask_key,
    stem_of,
    with_folders,
)
from keras_w3.io.layout.pairs import Pairing, pair_by_name
from keras_w3.io.layout.pattern_hints import log_pattern_hint
from keras_w3.io.layout.patterns import Pattern
from keras_w3.io.layout.suffixes import MASKS_STEM_ENDING, SUGGESTIONS_STEM_ENDING

logger = logging.getLogger(__name__)


def pair_training_folder(
    folder: Path, pattern: Pattern | None = None, hint: bool = False
) -> Pairing:
    """Pair the images in `folder` with their annotations. docs/annotating.md has the layouts.

    With `hint`, a message says so if the files seem to need a `pattern`.
    """
    if not existing(folder).is_dir():
        raise UsageError(f"{folder}: is a file. Give a folder with images and their annotations.")
    if not pattern and (sequences := sorted(folder.glob("*_GT/SEG"))):
        return _pair_sequences(sequences)
    images = images_in(subfolder(folder, "images"))
    if not images:
        raise UsageError(f"{folder}: holds no images. Give a folder with images/ and masks/.")
    annotations = sorted(set(annotations_in(folder)) - set(images))
    if pattern:
        pairing = _pair_fields(images, annotations, pattern)
    else:
        if hint:
            log_pattern_hint(images)
        pairing = _pair_files(images, annotations)
    masks = {mask_key(mask).removesuffix("_img"): mask for _, mask in pairing.pairs}
    overruled = {
        path: masks[stem]
        for path in sorted(set(outlines_in(folder)) - set(annotations))
        if (stem := mask_key(path).removesuffix("_img")) in masks
    }
    pairing = replace(pairing, overruled=pairing.overruled | overruled)
    if pairing.missing and any(is_own_annotation(annotation) for _, annotation in pairing.pairs):
        # In `annotate` the user takes up one image after another, and need never reach the last.
        logger.info("Images without an annotation yet: %d.", len(pairing.missing))
        return replace(pairing, missing={}, waiting=list(pairing.missing))
    return pairing


def _pair_files(images: Sequence[Path], annotations: Sequence[Path]) -> Pairing:
    names = with_folders({image: image_key(image) for image in images})
    index_by_name((name, image) for image, name in names.items())
    pairing = pair_by_name(images, annotations, names.__getitem__, by_series=True)
    missing = {path: why for path, why in pairing.missing.items() if not continues_another(path)}
    return replace(pairing, missing=missing)


def _pair_fields(images: Sequence[Path], annotations: Sequence[Path], pattern: Pattern) -> Pairing:
    found, unmatched = group_fields(images, pattern)
    unusable = {each.path: each.problem.rstrip(".") for each in found if each.problem}
    if len(unusable) == len(found):
        raise InputError(f"{found[0].path}: {found[0].problem}")
    if unmatched:
        others = f", as are {len(unmatched) - 1} more" if len(unmatched) > 1 else ""
        unusable[min(unmatched)] = f"does not match `pattern`, and is left out{others}"
    fields = {each.as_own_file: each for each in found}
    annotations = sorted({*annotations, *masks_beside(found)} - set(images))
    # Broken fields are paired too, or their annotations would seem to have no image.
    pairing = pair_by_name(
        list(fields), annotations, by_series=True, other_stems=_file_stems(found)
    )
    return replace(
        pairing,
        pairs=[pair for pair in pairing.pairs if not fields[pair[0]].problem],
        missing={path: why for path, why in pairing.missing.items() if not fields[path].problem},
        fields=fields,
        unusable=unusable,
    )


def _file_stems(fields: Sequence[Field]) -> dict[Path, set[str]]:
    """Return the stems of each field's files, without those that another field has too."""
    stems = {each.as_own_file: {image_key(file.path) for file in each.files} for each in fields}
    uses = Counter(stem for path, own in stems.items() for stem in own | {image_key(path)})
    return {path: {stem for stem in own if uses[stem] == 1} for path, own in stems.items()}


def find_training_pairs(folder: Path) -> list[tuple[Path, Path]]:
    return pair_training_folder(folder).checked_with_warnings()


def find_truth(
    images: Sequence[Path], truth: Path, fields: Sequence[Field] = ()
) -> dict[Path, Path]:
    """Return each image's annotation in `truth`, which is a folder or, for one image, a file.

    Each of the `fields` is given in `images` by its `as_own_file`.
    """
    if _is_one_annotation(truth) and len(images) == 1:
        return {images[0]: truth}
    own_files = {image.resolve() for image in images}
    if fields:
        # No file has a field's name, so one that has is its annotation.
        own_files = {file.path.resolve() for each in fields for file in each.files}
    found = dict.fromkeys(annotations_in(truth))
    found |= dict.fromkeys(path for path in masks_beside(fields) if path.is_relative_to(truth))
    others = [path for path in found if path.resolve() not in own_files]
    return dict(pair_by_name(images, others, other_stems=_file_stems(fields)).checked())


def pair_predictions(
    predicted: Path, truth: Path, partial: bool = False
) -> dict[str, tuple[Path, Path]]:
    """Return (predicted, true) files by stem. Only `partial` truth may leave out whole images."""
    files = pictures_in(existing(predicted), recursive=False)
    files = [p for p in files if stem_of(p).endswith(MASKS_STEM_ENDING)] or masks_in(predicted)
    if not files:
        raise UsageError(f"{predicted}: holds no label images. Give the folder that segment wrote.")
    index_by_name((mask_key(path), path) for path in files)
    if _is_one_annotation(truth) and len(files) == 1:
        return {mask_key(files[0]): (files[0], truth)}
    annotations = [p for p in annotations_in(truth) if not p.stem.endswith(SUGGESTIONS_STEM_ENDING)]
    pairing = pair_by_name(files, annotations, mask_key)
    pairs = pairing.checked(may_miss=partial)
    if predicted.is_dir() and pairing.unused:
        raise InputError(
            f"{pairing.unused[0]}: has no prediction in {predicted}."
            " Segment its image, or move this file away."
        )
    if pairing.missing:
        logger.info(
            "Predictions skipped because they have no annotation: %d.", len(pairing.missing)
        )
    return {mask_key(found): (found, true) for found, true in pairs}


def _is_one_annotation(path: Path) -> bool:
    """Return whether this is a file, and no COCO file, whose entries are paired by name."""
    return existing(path).is_file() and outline_sets_in(path) in ([], [path])


def series_annotated(image: Path, annotation: Path) -> int | None:
    """Return the number of the series that `annotation` is named after, or None."""
    numbered = re.fullmatch(rf"{re.escape(image_key(image))}_s(\d+)", mask_key(annotation))
    return int(numbered[1]) if numbered else None


def _pair_sequences(truth_folders: Sequence[Path]) -> Pairing:
    """Pair files in the Cell Tracking Challenge's layout, where most frames have no annotation."""
    pairs, ambiguous, unused, overruled = [], [], [], dict[Path, Path]()
    for truth in truth_folders:
        frames = truth.parent.with_name(truth.parent.name.removesuffix("_GT"))
        corrected = list(filter(is_own_annotation, sorted(frames.glob("*"))))
        annotations = pictures_in(truth, recursive=False) + corrected
        # Frames of different sequences share their names, so corrections start with the sequence's.
        files = pictures_in(frames, recursive=False)
        stems = {file: {f"{frames.name}_{image_key(file)}"} for file in files}
        pairing = pair_by_name(files, annotations, other_stems=stems)
        pairs += pairing.pairs
        ambiguous += pairing.ambiguous
        unused += pairing.unused
        overruled |= pairing.overruled
    if not pairs:
        raise UsageError(f"{truth_folders[0]}: matches no frame. Add 01/t000.tif and so on.")
    return Pairing(pairs, {}, ambiguous, unused, overruled)
