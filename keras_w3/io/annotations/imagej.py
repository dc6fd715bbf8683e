"""Outlines in an ImageJ .roi file, or in the ROI Manager's zip."""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from scipy.interpolate import BPoly, CubicSpline

from keras_w3.errors import InputError
from keras_w3.io.annotations.outlines import Outline, Role, role_named
from keras_w3.io.atomic import replacing
from keras_w3.settings import MAX_OUTLINE_BYTES

_POLYGONS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_LABELS = (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE)
# Move, line, quadratic curve, cubic curve, close.
_MOVE, _LINE, _CLOSE, _POINTS_OF_STEP = 0, 1, 4, (1, 1, 2, 3, 0)


def read_roi(path: Path) -> list[Outline]:
    # A lone ROI is named after its file, which here is the image's name and no role.
    roi = ImagejRoi.frombytes(path.read_bytes())
    return [Outline(path.stem, Role.CELL, _rings(roi), _plane(roi))]


def read_roi_set(path: Path) -> list[Outline]:
    if is_other_archive(path):
        raise InputError(f"{path}: holds no .roi file. Give the zip that the ROI Manager saved.")
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if _is_roi(PurePosixPath(entry.filename))]
        if sum(entry.file_size for entry in entries) > MAX_OUTLINE_BYTES:
            raise InputError(f"{path}: unpacks to over {MAX_OUTLINE_BYTES:,} bytes. Split it.")
        outlines = []
        for entry in entries:
            roi, name = ImagejRoi.frombytes(archive.read(entry)), PurePosixPath(entry.filename).stem
            outlines.append(Outline(name, role_named(name), _rings(roi), _plane(roi)))
        return outlines


def write_roi_set(path: Path, outlines: Iterable[Outline]) -> None:
    """The names must differ, and the corners be whole numbers."""
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for outline in outlines:
            add_roi(archive, outline, {})


def add_roi(archive: zipfile.ZipFile, outline: Outline, position: Mapping[str, int]) -> None:
    """`position` has the T and Z of a stack that has them, from 0."""
    roi = _as_roi(outline)
    if len(position) == 2:
        roi.z_position, roi.t_position = position["Z"] + 1, position["T"] + 1
    elif position:
        roi.position = sum(position.values()) + 1
    # With a fixed date, the same cells give the same file.
    archive.writestr(zipfile.ZipInfo(f"{outline.name}.roi"), roi.tobytes(), zipfile.ZIP_DEFLATED)


def _as_roi(outline: Outline) -> ImagejRoi:
    corners = np.concatenate(outline.rings).astype(np.int32)
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    roi = ImagejRoi(name=outline.name, left=left, top=top, right=right, bottom=bottom)
    if outline.role is Role.PLACE:
        roi.roitype = ROI_TYPE.RECT
    # A polygon has 16-bit corners, and a composite has floats.
    elif len(outline.rings) == 1 and corners.max() < 2**15:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(corners)
        roi.integer_coordinates = corners - corners.min(axis=0)
    else:
        steps = [
            np.r_[_MOVE, ring[0], np.c_[np.full(len(ring) - 1, _LINE), ring[1:]].ravel(), _CLOSE]
            for ring in outline.rings
        ]
        roi.multi_coordinates = np.concatenate(steps, dtype=np.float32)
        roi.roitype, roi.shape_roi_size = ROI_TYPE.RECT, len(roi.multi_coordinates)
    return roi


def is_other_archive(path: Path) -> bool:
    """Whether this is a sound zip of something else than ROIs."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = list(map(PurePosixPath, archive.namelist()))
    except (zipfile.BadZipFile, OSError):
        return False
    return bool(names) and not any(map(_is_roi, names))


def _is_roi(name: PurePosixPath) -> bool:
    # macOS adds a hidden twin of each file when it makes a zip.
    return name.suffix.lower() == ".roi" and not name.name.startswith("._")


def _plane(roi: ImagejRoi) -> tuple[int, int] | None:
    """Positions count from 1, and 0 means every plane."""
    z, t = roi.z_position or roi.position, roi.t_position
    return (max(z, 1) - 1, max(t, 1) - 1) if z or t else None


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    size = np.array([roi.right - roi.left, roi.bottom - roi.top])
    if roi.subtype in _LABELS:
        return []
    if roi.multi_coordinates is not None:
        return _composite(roi.multi_coordinates)
    if roi.roitype == ROI_TYPE.OVAL:
        return [_rounded_box(roi, size)]
    if roi.roitype == ROI_TYPE.RECT:
        return [_rounded_box(roi, np.minimum(roi.rounded_rect_arc_size, size))]
    if roi.roitype not in _POLYGONS or roi.n_coordinates < 3:
        return []
    corners = np.asarray(roi.coordinates(), np.float64)
    return [_spline(corners) if roi.options & ROI_OPTIONS.SPLINE_FIT else corners]


def _composite(path: np.ndarray) -> list[np.ndarray]:
    """Follow a Java path: each step is a code, then its points. roifile's reader lacks curves."""
    rings: list[list[np.ndarray]] = []
    while len(path):
        code = int(path[0])
        end = 1 + 2 * _POINTS_OF_STEP[code]
        points, path = path[1:end].reshape(-1, 2), path[end:]
        if code == _MOVE:
            rings.append([])
        if len(points) > 1:
            controls = np.r_[[rings[-1][-1]], points]
            points = BPoly(controls[:, None], [0, 1])(np.linspace(0, 1, 33))
        rings[-1].extend(points)
    return list(map(np.array, rings))


def _rounded_box(roi: ImagejRoi, arc: np.ndarray) -> np.ndarray:
    """The ROI's bounds, with the quarters of an ellipse of size `arc` as corners.

    With a point at the middle of each row, the ring fills exactly as the curve would.
    """
    y = np.r_[roi.top, np.arange(roi.top, roi.bottom) + 0.5, roi.bottom]
    radius_x, radius_y = arc / 2
    into_corner = np.maximum(radius_y - np.minimum(y - roi.top, roi.bottom - y), 0)
    inset = radius_x * (1 - np.sqrt(1 - np.square(into_corner / (radius_y or 1))))
    return np.r_[np.c_[roi.right - inset, y], np.c_[roi.left + inset, y][::-1]]


def _spline(corners: np.ndarray) -> np.ndarray:
    """What Fit Spline shows. The file has only the points that the curve passes through."""
    closed = np.r_[corners, corners[:1]]
    chords = np.linalg.norm(np.diff(closed, axis=0), axis=1)
    knots = np.r_[0, np.cumsum(np.maximum(np.sqrt(chords), 1e-3))]
    count = int(np.clip(chords.sum() / 2, 100, 100_000))
    return CubicSpline(knots, closed, bc_type="periodic")(np.linspace(0, knots[-1], count))
