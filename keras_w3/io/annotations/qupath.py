"""Outlines in GeoJSON as QuPath exports it, in pixels."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from keras_w3.io.annotations.outlines import Outline, Role, role_named
from keras_w3.io.atomic import replacing
from keras_w3.labels.tracing import is_hole

_Json = dict[str, Any]


def read_geojson(path: Path) -> list[Outline]:
    outlines = []
    for number, feature in enumerate(_features(json.loads(path.read_bytes())), 1):
        properties, geometry = feature.get("properties") or {}, feature["geometry"]
        name = f"{number} ({properties['name']!r})" if properties.get("name") else str(number)
        # QuPath leaves out the first plane.
        plane = geometry.get("plane", {})
        position = (plane.get("z", 0), plane.get("t", 0))
        outlines.append(Outline(name, _role(properties), list(_rings(geometry)), position))
    return outlines


def write_geojson(path: Path, outlines: Iterable[Outline]) -> None:
    """Write annotations, which QuPath lets one edit. The rings must be as `trace` gives them."""
    collection = {"type": "FeatureCollection", "features": list(map(as_feature, outlines))}
    with replacing(path) as file:
        file.write(json.dumps(collection).encode())


def as_feature(outline: Outline) -> _Json:
    polygons: list[list[list[list[float]]]] = []
    for ring in outline.rings:
        if not is_hole(ring):
            polygons.append([])
        polygons[-1].append([*ring.tolist(), ring[0].tolist()])
    geometry: _Json = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    properties: _Json = {"objectType": "annotation", "name": outline.name}
    if outline.role is not Role.CELL:
        properties["classification"] = {"name": outline.role.value.title()}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _features(node: _Json | list[_Json]) -> Iterator[_Json]:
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


def _role(properties: _Json) -> Role:
    classification = properties.get("classification") or []
    if isinstance(classification, dict):
        classification = classification.get("names") or classification.get("name") or []
    names = [classification] if isinstance(classification, str) else classification
    return next((role for role in map(role_named, names) if role is not Role.CELL), Role.CELL)


def _rings(geometry: _Json) -> Iterator[np.ndarray]:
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
            raise ValueError(f"{other!r} is no GeoJSON geometry")
