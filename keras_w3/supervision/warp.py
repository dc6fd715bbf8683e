"""Geometric augmentation: mirror, rotation, scale and elastic warp."""

import numpy as np
from scipy import ndimage

from keras_w3.settings import Augmentation
from keras_w3.supervision.classes import UNANNOTATED


def draw_factor(rng: np.random.Generator, limit: float) -> float:
    """Draw from 1 / `limit` to `limit`, evenly on a log scale."""
    return float(limit ** rng.uniform(-1, 1))


def draw_coordinates(
    rng: np.random.Generator, centre: np.ndarray, shape: tuple[int, int], limits: Augmentation
) -> np.ndarray:
    """Draw where each pixel of a patch of `shape` around `centre` comes from, [2, *shape]."""
    offsets = np.indices(shape, dtype=np.float32)
    offsets -= np.array(shape).reshape(2, 1, 1) // 2
    if rng.random() < limits.warped_share:
        angle = rng.uniform(0, 2 * np.pi)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        stretch = draw_factor(rng, limits.stretch_factor)
        matrix = rotation * [stretch, 1 / stretch] * draw_factor(rng, limits.zoom_factor)
        offsets = np.einsum("ij,jyx->iyx", matrix, offsets)
        offsets += limits.elastic_shift * smooth_noise(rng, shape, limits.elastic_spacing)
    return offsets + np.rint(centre).reshape(2, 1, 1)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], spacing: float) -> np.ndarray:
    """Draw a field [2, *shape] of unit variance that varies over about `spacing` pixels."""
    bases = []
    for size in shape:
        knots = np.arange(-spacing, size + spacing, spacing)
        basis = np.exp(-np.square((np.arange(size)[:, None] - knots) / spacing))
        bases.append(basis / np.linalg.norm(basis, axis=1, keepdims=True))
    at_knots = rng.standard_normal((2, bases[0].shape[1], bases[1].shape[1]))
    # einsum is used, as a matrix product would wake BLAS threads that compete with the network's.
    return np.einsum("ya,iax->iyx", bases[0], np.einsum("iab,xb->iax", at_knots, bases[1]))


def warp(
    image: np.ndarray, labels: np.ndarray, coordinates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sample `image` [H, W, C] linearly and `labels` [H, W] at the nearest pixel.

    Beyond the edge the image is 0, the normalised background, and the labels are unannotated.
    """
    warped_labels = nearest(labels, coordinates, UNANNOTATED)
    inside = _inside(np.rint(coordinates), labels.shape)
    channels = [
        ndimage.map_coordinates(channel, coordinates, np.float32, order=1, mode="nearest") * inside
        for channel in np.moveaxis(image, -1, 0)
    ]
    return np.stack(channels, axis=-1), warped_labels


def nearest(plane: np.ndarray, coordinates: np.ndarray, beyond_edge: int) -> np.ndarray:
    """Sample `plane` [H, W] at the pixel nearest to each of `coordinates` [2, ...]."""
    pixels = np.rint(coordinates).astype(np.intp)
    inside = _inside(pixels, plane.shape)
    sampled = np.full(inside.shape, beyond_edge, np.int32)
    sampled[inside] = plane[pixels[0][inside], pixels[1][inside]]
    return sampled


def _inside(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = pixels
    return (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])


def orient(array: np.ndarray, orientation: int) -> np.ndarray:
    """Apply one of the 8 mirrors and quarter turns, numbered 0 to 7, to the first two axes."""
    return np.rot90(array[::-1] if orientation >= 4 else array, orientation % 4)
