"""From a label image to outlines along the pixels' edges, which fill to the very same pixels."""

import numpy as np
from scipy import ndimage
from skimage import measure

Rings = list[np.ndarray]


def trace(labels: np.ndarray) -> dict[int, Rings]:
    """Return each cell's rings of (x, y): for each of its pieces the outer one, then its holes."""
    traced = {}
    for label, box in enumerate(ndimage.find_objects(np.maximum(labels, 0)), 1):
        if box is not None:
            pieces, count = ndimage.label(np.pad(labels[box] == label, 1))
            origin = np.array([box[1].start, box[0].start]) - 1
            traced[label] = [
                ring + origin for piece in range(1, count + 1) for ring in _rings(pieces == piece)
            ]
    return traced


def rectangle(window: tuple[slice, ...]) -> Rings:
    (top, bottom), (left, right) = ((side.start, side.stop) for side in window)
    return [np.array([(left, top), (right, top), (right, bottom), (left, bottom)])]


def is_hole(ring: np.ndarray) -> bool:
    """Outer rings run clockwise on the screen, and holes the other way."""
    x, y = ring.T
    return bool(np.sum(x * np.roll(y, -1) - y * np.roll(x, -1)) < 0)


def _rings(piece: np.ndarray) -> Rings:
    rings = []
    # Joining the piece across diagonals keeps a ring from touching itself, which QuPath refuses.
    for contour in measure.find_contours(piece, 0.5, fully_connected="high"):
        # The contour visits the middle of each edge. A diagonal step cuts a corner off.
        middles = contour[:, ::-1] + 0.5
        before, after = middles[:-1], middles[1:]
        corners = np.where(before % 1 == 0, before, after)[(before != after).all(axis=1)]
        rings.append(corners.astype(int))
    return sorted(rings, key=is_hole)
