"""Outlines in GeoJSON as QuPath exports it, in pixels."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from keras_w3.io.annotations.documents import Json, load_json
from keras_w3.io.annotations.outlines import NUCLEUS_OF, Outline, Role, role_named
from keras_w3.io.annotations.proposals import CHECKSUM_KEY, is_named_as_old_proposal
from keras_w3.io.atomic import replacing
from keras_w3.labels.tracing import is_hole

_CLASS_COLOUR = (0, 200, 255)


def read_geojson(path: Path) -> list[Outline]:
    outlines = []
    for number, feature in enumerate(_features(load_json(path)), 1):
        properties, geometry = feature.get("properties") or {}, feature["geometry"]
        name = f"{number} ({properties['name']!r})" if properties.get("name") else str(number)
        # QuPath leaves out the first plane.
        plane = geometry.get("plane", {})
        position = (plane.get("z", 0), plane.get("t", 0))
        outline = Outline(
            name,
            _role(properties),
            list(_rings(geometry)),
            position,
            is_old_proposal=is_named_as_old_proposal(str(properties.get("name"))),
            checksum=_measurements(properties).get(CHECKSUM_KEY),
            stored=feature,
        )
        outlines.append(outline)
    return outlines


def write_geojson(path: Path, outlines: Iterable[Outline]) -> None:
    """Write annotations, which QuPath lets one edit. The rings must be as `trace` gives them."""
    features = [
        _as_stored(each.stored, each.colour) if isinstance(each.stored, dict) else as_feature(each)
        for each in outlines
        if each.rings or isinstance(each.stored, dict)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    with replacing(path) as file:
        file.write(json.dumps(collection).encode())


def as_feature(outline: Outline) -> Json:
    polygons: list[list[list[list[float]]]] = []
    for ring in outline.rings:
        if not is_hole(ring):
            polygons.append([])
        polygons[-1].append([*ring.tolist(), ring[0].tolist()])
    geometry: Json = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if any(outline.plane or ()):
        z, t = outline.plane or ()
        geometry["plane"] = {"c": -1, "z": z or 0, "t": t or 0}
    properties: Json = {"objectType": "annotation", "name": outline.name}
    if outline.role is not Role.CELL:
        # QuPath refuses the whole file if a class has no colour.
        colour = list(outline.colour or _CLASS_COLOUR)
        properties["classification"] = {"name": outline.role.value.title(), "color": colour}
    elif outline.colour:
        properties["color"] = list(outline.colour)
    if outline.checksum is not None:
        properties["measurements"] = {CHECKSUM_KEY: outline.checksum}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _as_stored(feature: Json, colour: tuple[int, int, int] | None) -> Json:
    properties = dict(feature.get("properties") or {})
    # Its children were read as outlines of their own.
    properties.pop("childObjects", None)
    if colour and not properties.get("classification"):
        properties.setdefault("color", list(colour))
    return {**feature, "type": "Feature", "properties": properties}


def _features(node: Json | list[Json]) -> Iterator[Json]:
    if isinstance(node, list):
        for each in node:
            yield from _features(each)
    elif node["type"] == "FeatureCollection":
        yield from _features(node["features"])
    elif node["type"] == "Feature":
        if node.get("geometry"):
            yield node
        yield from _features((node.get("properties") or {}).get("childObjects", []))
    else:
        yield {"geometry": node}


def _measurements(properties: Json) -> Json:
    stated = properties.get("measurements") or {}
    # QuPath wrote a list before version 0.4.
    return stated if isinstance(stated, dict) else {m["name"]: m.get("value") for m in stated}


def _role(properties: Json) -> Role:
    classification = properties.get("classification") or []
    if isinstance(classification, dict):
        classification = classification.get("names") or classification.get("name") or []
    names = [classification] if isinstance(classification, str) else classification
    name = str(properties.get("name"))
    if name.startswith(NUCLEUS_OF):
        return Role.NUCLEUS
    if not names and re.fullmatch(r"Place-\d+|Proposal-\d+-\d+", name):
        return role_named(name)
    return next((role for role in map(role_named, names) if role is not Role.CELL), Role.CELL)


def _rings(geometry: Json) -> Iterator[np.ndarray]:
    match geometry["type"]:
        case "Polygon":
            yield from (np.array(ring, float)[:, [0, 1]] for ring in geometry["coordinates"])
        case "MultiPolygon":
            for polygon in geometry["coordinates"]:
                yield from _rings({"type": "Polygon", "coordinates": polygon})
        case "GeometryCollection":
            for part in geometry["geometries"]:
                yield from _rings(part)
        case "Point" | "MultiPoint" | "LineString" | "MultiLineString":
            pass
        case other:
            raise ValueError(f"{other!r} is not a GeoJSON geometry")
