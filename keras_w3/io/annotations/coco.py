"""Outlines in COCO's JSON, where one file annotates many images.

An image's entry goes by a path below the file, such as annotations.json/day1/x.tif. It can thus be
paired, and named in a message, like the file of any other format.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from keras_w3.errors import InputError
from keras_w3.io.annotations.documents import Json, load_json
from keras_w3.io.annotations.outlines import Outline, Role, rings_around, role_named, union
from keras_w3.labels.tracing import Rings
from keras_w3.settings import MAX_PIXELS


@dataclass(frozen=True)
class _Index:
    """A file's images by their entry's name, and its annotations by their image's id."""

    images: dict[str, list[Json]]
    annotations: dict[str, list[Json]]
    roles: dict[object, Role]
    has_crowds: bool


def coco_entries(file: Path, document: Json) -> list[Path]:
    return [file / name for name in dict.fromkeys(map(_entry_name, document["images"]))]


def coco_file_of(entry: Path) -> Path | None:
    """Return the file that `entry` lies in, or None if it is an ordinary path."""
    return next((p for p in entry.parents if p.suffix.lower() == ".json" and p.is_file()), None)


def read_coco(file: Path, entry: Path) -> list[Outline]:
    status, name = file.stat(), entry.relative_to(file).as_posix()
    index = _index(file.absolute(), status.st_size, status.st_mtime_ns)
    image, *twins = index.images[name]
    if twins:
        raise InputError(f"{file}: lists the image {name} twice. Give each image one entry.")
    canvas = None
    if image.get("height") and image.get("width"):
        canvas = int(image["height"]), int(image["width"])
    outlines = []
    for number, each in enumerate(index.annotations[str(image["id"])], 1):
        label = str(each.get("id", number))
        if not each.get("segmentation"):
            raise InputError(
                f"{entry}: annotation {label} has no outline, and a box does not show a cell's"
                " shape. Export the annotations with their segmentation."
            )
        role = index.roles.get(each.get("category_id"), Role.CELL)
        if role is Role.CELL and index.has_crowds and each.get("iscrowd"):
            role = Role.CROWD
        outlines.append(Outline(label, role, _rings(each["segmentation"], canvas), canvas=canvas))
    return outlines


@lru_cache(maxsize=2)
def _index(file: Path, *fingerprint: int) -> _Index:
    """Parse the file once for all of its images, and again when its `fingerprint` changes."""
    document, images, annotations = load_json(file), defaultdict(list), defaultdict(list)
    for image in document["images"]:
        images[_entry_name(image)].append(image)
    for annotation in document["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    roles = {each["id"]: role_named(str(each["name"])) for each in document.get("categories") or []}
    # Some programs set `iscrowd` on whatever was painted with a brush.
    has_crowds = not all(each.get("iscrowd") for each in document["annotations"])
    return _Index(images, annotations, roles, has_crowds)


def _entry_name(image: Json) -> str:
    # Windows' paths take either kind of slash.
    path = PureWindowsPath(image["file_name"])
    return "/".join(part for part in path.parts if part not in (path.anchor, ".."))


def _rings(segmentation: Json | list[list[float]], canvas: tuple[int, int] | None) -> Rings:
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        runs = _unpacked(counts) if isinstance(counts, str) else counts
        return _rings_of_runs(runs, *segmentation["size"])
    parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
    polygons = [np.array(part, float).reshape(-1, 2) for part in parts]
    return union([[polygon] for polygon in polygons if len(polygon) > 2], canvas)


def _rings_of_runs(runs: Sequence[int], height: int, width: int) -> Rings:
    """Return the rings around a run-length encoded mask.

    The runs go down the image's columns, and alternate between background and the cell.
    """
    if not sum(runs) == height * width <= MAX_PIXELS:
        raise ValueError("a run-length mask does not have its stated size")
    # Only the columns that the cell reaches into are decoded.
    left, top = divmod(runs[0], height)
    lengths = [top, *runs[1 : len(runs) // 2 * 2]]
    pixels = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    columns = np.pad(pixels, (0, -len(pixels) % height)).reshape(-1, height)
    return rings_around(columns.T, left, 0)


def _unpacked(text: str) -> list[int]:
    """Decode COCO's compressed runs, in which a character holds five bits and a sixth for "more".

    The numbers are signed, and from the fourth on they are relative to the last run but one.
    """
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - ord("0") for character in text):
        value, bits = value + (code % 32 << bits), bits + 5
        if code < 32:
            value -= 2**bits if code >= 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
