"""Whether a palette [entries, 3] of 8-bit colours is for display, or holds the picture's colours.

Under a display table (a LUT) the stored values are intensities. In a picture that was reduced to a
palette they only number its colours.
"""

import numpy as np

# Neighbouring entries of a display table are close, but for a few such as marks of saturation.
MAX_STEP, MAX_JUMPS = 12, 0.02
# Colours count as smoother than their indices if the ratio of their roughness is below this.
MAX_RELATIVE_ROUGHNESS = 0.8


def is_display_table(palette: np.ndarray) -> bool:
    """Return whether the palette is an even ramp of one hue, or a gradient through several."""
    colours = palette.astype(float)
    if len(colours) < 256:
        return False
    ramp = np.linspace(colours[0], colours[-1], len(colours))
    if np.abs(colours - ramp).max() <= 1.5:
        return True
    strengths = np.linalg.svd(colours, compute_uv=False)
    # An uneven ramp of one hue lists the levels that a picture uses, in either order.
    return bool(strengths[1] > 0.05 * strengths[0]) and is_gradient(palette)


def is_gradient(palette: np.ndarray) -> bool:
    steps = np.abs(np.diff(palette.astype(int), axis=0)).max(axis=1)
    # A short palette is padded with one colour.
    steps = np.trim_zeros(steps, "b")
    return bool(np.count_nonzero(steps > MAX_STEP) <= MAX_JUMPS * len(steps))


def colours_are_smoother(stored: np.ndarray, palette: np.ndarray) -> bool:
    """Return whether a plane [H, W] is smoother in its colours than in its palette indices.

    In a picture that was reduced to a palette, neighbours have similar colours but not similar
    indices.
    """
    rows = stored[:: len(stored) // 256 + 1]
    return _roughness(palette[rows]) < MAX_RELATIVE_ROUGHNESS * _roughness(rows[..., None])


def apply_palette(stored: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Return [H, W, 3] for `stored` [H, W], or [H, W, 1] if the palette is grey."""
    return np.take(palette if has_colour(palette) else palette[:, :1], stored, axis=0, mode="clip")


def has_colour(palette: np.ndarray) -> bool:
    return bool((palette != palette[:, :1]).any())


def _roughness(pixels: np.ndarray) -> float:
    """Return the squared difference of neighbours in [H, W, C], relative to the variance."""
    values = pixels.astype(np.float32)
    spread = np.square(values - values.mean(axis=(0, 1))).sum()
    return float(np.square(np.diff(values, axis=1)).sum() / spread) if spread else 0.0
