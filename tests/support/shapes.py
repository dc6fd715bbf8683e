"""Outlines, and the files that Fiji and QuPath keep them in."""

import json
import zipfile

import numpy as np
from roifile import ImagejRoi


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def polygon_roi(ring):
    return ImagejRoi.frompoints(np.array(ring))


def write_roi_set(path, rois):
    with zipfile.ZipFile(path, "w") as archive:
        for name, roi in rois.items():
            archive.writestr(f"{name}.roi", roi.tobytes())


def feature(rings, class_name=None):
    properties = {"classification": {"name": class_name}} if class_name else {}
    geometry = {"type": "Polygon", "coordinates": rings}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def write_geojson(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
