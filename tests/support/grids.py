"""Small label images for property tests."""

import numpy as np
from hypothesis import strategies as st


@st.composite
def label_grids(draw, shape=None, unannotated=True):
    """Up to five overlapping rectangles, so empty and single-cell grids come up too."""
    shape = shape or (draw(st.integers(1, 14)), draw(st.integers(1, 14)))
    labels = np.zeros(shape, np.int32)
    values = st.sampled_from([1, 2, 3, 7, 2_000_000_000, 0, *([-1] if unannotated else [])])
    for value in draw(st.lists(values, max_size=5)):
        top, left = (draw(st.integers(0, size - 1)) for size in shape)
        labels[top : top + draw(st.integers(1, 9)), left : left + draw(st.integers(1, 9))] = value
    return labels


def grid(text):
    """Rows of digits, with . for 0 and ? for not annotated."""
    value = {".": 0, "?": -1}
    return np.array([[int(value.get(c, c)) for c in row] for row in text.split()], np.int32)


def serpent(size):
    """One path, a pixel wide, that winds through the whole square."""
    mask = np.zeros((size, size), bool)
    mask[::2] = mask[1::4, -1] = mask[3::4, 0] = True
    return mask


def spiral(size):
    mask = np.zeros((size, size), bool)
    for ring in range(0, size // 2 - 1, 2):
        far = size - 1 - ring
        mask[ring, max(ring - 2, 0) : far + 1] = mask[ring:far, far] = True
        mask[far, ring : far + 1] = mask[ring + 2 : far, ring] = True
    return mask
