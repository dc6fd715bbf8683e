"""Outlines in the JSON file that LabelMe saves for an image."""

import base64
from collections import defaultdict

import imagecodecs
import numpy as np

from keras_w3.io.annotations.documents import Json
from keras_w3.io.annotations.outlines import Outline, ellipse, rings_around, role_named, union
from keras_w3.labels.tracing import Rings, rectangle


def read_labelme(document: Json) -> list[Outline]:
    """Return the outlines in a LabelMe document.

    Shapes that share a label and a group are the parts of one cell, as in LabelMe's exports.
    """
    canvas = None
    if document.get("imageHeight") and document.get("imageWidth"):
        canvas = int(document["imageHeight"]), int(document["imageWidth"])
    groups: dict[object, list[tuple[int, Json]]] = defaultdict(list)
    for number, shape in enumerate(document["shapes"], 1):
        group = shape.get("group_id")
        groups[number if group is None else (shape.get("label"), group)].append((number, shape))
    outlines = []
    for members in groups.values():
        number, label = members[0][0], str(members[0][1].get("label", ""))
        rings = union([_rings(shape) for _, shape in members], canvas)
        # LabelMe's own names are __ignore__ and _background_.
        role = role_named(label.strip("_"))
        outlines.append(Outline(f"{number} ({label!r})", role, rings, canvas=canvas))
    return outlines


def _rings(shape: Json) -> Rings:
    points = np.array(shape["points"], float).reshape(len(shape["points"]), 2)
    match shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle" | "rotation":
            return [points] if len(points) > 2 else []
        case "rectangle":
            (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
            return rectangle(np.s_[top:bottom, left:right])
        case "circle":
            centre, on_rim = points
            return [ellipse(centre, np.linalg.norm(on_rim - centre) * np.eye(2))]
        case "mask":
            mask = np.atleast_3d(imagecodecs.png_decode(base64.b64decode(shape["mask"])))[..., 0]
            left, top = points[0].astype(int)
            return rings_around(mask > 0, left, top)
        case "point" | "points" | "line" | "linestrip":
            return []
        case other:
            raise ValueError(f"{other!r} is not a LabelMe shape")
