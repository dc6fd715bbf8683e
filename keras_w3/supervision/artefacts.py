"""What goes wrong in real images, drawn into training images before they are normalised.

Each artefact can mislead the normalisation, and the network learns to see through that. Images are
float32 [H, W, C] on any scale.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from keras_w3.supervision.classes import UNANNOTATED
from keras_w3.supervision.warp import smooth_noise

BLANK_SHARE = 0.1


@dataclass
class Scene:
    """A labelled image to add artefacts to, with its background at 0 and its cells near ±1."""

    image: np.ndarray
    labels: np.ndarray
    diameter: float
    # This is true where an artefact hides the image.
    is_covered: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), bool))

    @classmethod
    def of(cls, image: np.ndarray, labels: np.ndarray, diameter: float) -> "Scene":
        sample, its_labels = image[::2, ::2], labels[::2, ::2]
        outside, inside = sample[its_labels == 0], sample[its_labels > 0]
        has_both = len(outside) > len(inside) / 4 and len(inside)
        pixels = sample.reshape(-1, image.shape[-1])
        background = np.median(outside if has_both else pixels, axis=0)
        contrast = np.quantile(np.abs((inside if has_both else pixels) - background), 0.95) or 1
        return cls(((image - background) / contrast).astype(np.float32), labels.copy(), diameter)

    def cover(self, opacity: np.ndarray, value: float | np.ndarray, label: int) -> None:
        self.image += opacity[..., None] * (value - self.image)
        self.relabel(opacity > 0.5, label)

    def relabel(self, area: np.ndarray, label: int) -> None:
        self.labels[area], self.is_covered = label, self.is_covered | area


def brighten_some_cells(rng: np.random.Generator, scene: Scene) -> None:
    """Make a few cells far brighter than the rest, as after a transfection."""
    in_cell = scene.labels > 0
    if not in_cell.any() or scene.image[in_cell].mean() < 0.1:
        return
    ids = np.unique(scene.labels[in_cell])
    chosen = rng.permutation(ids)[: max(round(_log_uniform(rng, 0.03, 0.5) * len(ids)), 1)]
    is_bright = np.isin(scene.labels, chosen).astype(np.float32)
    if rng.random() < 0.6:
        is_bright = ndimage.maximum_filter(is_bright, rng.integers(1, 6))
        is_bright = ndimage.gaussian_filter(is_bright, rng.uniform(0, 1.5))
    scene.image *= 1 + (_log_uniform(rng, 3, 60) - 1) * is_bright[..., None]


def add_debris(rng: np.random.Generator, scene: Scene) -> None:
    """Add bright specks and blobs, sharp or blurred."""
    rows, columns = np.indices(scene.labels.shape, np.float32)
    for _ in range(rng.integers(1, 4)):
        radius, (top, left) = _log_uniform(rng, 1.5, 30), rng.uniform(0, scene.labels.shape)
        ragged = (
            0.25 * radius * rng.random() * smooth_noise(rng, scene.image.shape[:2], max(radius, 6))
        )
        distance = np.hypot(rows + ragged[0] - top, columns + ragged[1] - left) / radius
        light = _log_uniform(rng, 3, 100) * np.exp(-(distance ** rng.choice([2, 2, 6, 20])))
        scene.image += light[..., None].astype(np.float32)
        # Nothing tells a blob of a cell's size from a very bright cell.
        is_like_a_cell = 0.5 < 2 * radius / scene.diameter < 2
        scene.relabel(light > 2, UNANNOTATED if is_like_a_cell else 0)


def burn_in_scale_bar(rng: np.random.Generator, scene: Scene) -> None:
    """Draw a scale bar, with or without its text, in white or black."""
    height, width = scene.labels.shape
    stencil = Image.new("L", (width, height))
    pen, (top, left) = ImageDraw.Draw(stencil), rng.uniform(0, 0.9, 2) * (height, width)
    pen.rectangle((left, top, left + rng.uniform(20, 160), top + _log_uniform(rng, 2, 20)), 255)
    if rng.random() < 0.6:
        size, number = _log_uniform(rng, 9, 36), rng.integers(1, 500)
        text = rng.choice([f"{number} um", f"t = {number} min", f"{number // 9}:{number % 60:02}"])
        pen.text((left, top - 1.3 * size), str(text), 255, font_size=size)
    level = _log_uniform(rng, 1, 300) if rng.random() < 0.85 else -_log_uniform(rng, 1, 10)
    scene.cover(np.asarray(stencil, np.float32) / 255, level, 0)


def put_on_black_canvas(rng: np.random.Generator, scene: Scene) -> None:
    """Add black corners as from a rotation, or black margins as from registration and stitching."""
    shape = np.array(scene.labels.shape)
    rows, columns = np.indices(scene.labels.shape, np.float32) - (shape / 2)[:, None, None]
    if rng.random() < 0.5:
        angle, half_sides, centre = rng.uniform(0, np.pi / 2), shape / 2, np.zeros(2)
    else:
        angle, half_sides = 0, shape * rng.uniform(0.2, 0.5, 2)
        centre = (shape / 2 - half_sides) * rng.uniform(-1.3, 1.3, 2)
    down = np.cos(angle) * rows + np.sin(angle) * columns - centre[0]
    across = np.cos(angle) * columns - np.sin(angle) * rows - centre[1]
    beyond = np.maximum(np.abs(down) - half_sides[0], np.abs(across) - half_sides[1])
    opacity = np.clip(beyond + 0.5, 0, 1) if rng.random() < 0.5 else beyond > 0
    black = np.quantile(scene.image[::2, ::2], 0.001) - _log_uniform(rng, 0.03, 15)
    scene.cover(opacity.astype(np.float32), black, 0)


def add_hot_pixels(rng: np.random.Generator, scene: Scene) -> None:
    """Add hot pixels, alone or in clumps, or missing ones, which normalisation sets to 0."""
    side, value = rng.choice([1, 1, 2]), rng.choice([0, *_log_uniform(rng, 2, 100) * np.ones(3)])
    for top, left in rng.integers(0, scene.labels.shape, (rng.integers(3, 120), 2)):
        scene.image[top : top + side, left : left + side] = value


def compress_as_jpeg(rng: np.random.Generator, scene: Scene, levels: float) -> None:
    """Add JPEG artefacts, with the image's range spread over `levels` of the 256 grey levels."""
    low, high = np.quantile(scene.image[::2, ::2], [0.001, 0.9999])
    step = (high - low or 1) / levels
    pixels = np.clip(np.rint((scene.image - low) / step), 0, 255).astype(np.uint8)
    file = io.BytesIO()
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    picture.save(file, "JPEG", quality=int(rng.integers(40, 95)))
    scene.image = np.atleast_3d(np.asarray(Image.open(file), np.float32)) * step + low


# Each artefact has the probability that `add_artefacts` chooses it as the main one.
ARTEFACTS: dict[Callable[[np.random.Generator, Scene], None], float] = {
    brighten_some_cells: 0.27,
    add_debris: 0.2,
    burn_in_scale_bar: 0.18,
    put_on_black_canvas: 0.25,
    add_hot_pixels: 0.1,
}


def add_artefacts(rng: np.random.Generator, scene: Scene) -> None:
    """Add one artefact, and at times others too."""
    chosen = rng.choice(len(ARTEFACTS), p=list(ARTEFACTS.values()))
    for index, (add, share) in enumerate(ARTEFACTS.items()):
        if index == chosen or rng.random() < share / 4:
            add(rng, scene)


def add_artefacts_or_blank(rng: np.random.Generator, scene: Scene) -> Scene:
    """Return `scene` with artefacts or, now and then, a blank field in its place."""
    if rng.random() >= BLANK_SHARE:
        add_artefacts(rng, scene)
        return scene
    grain, side = rng.uniform(0.3, 2.5), rng.uniform(2, 8) * scene.diameter
    noise = rng.standard_normal(scene.image.shape, np.float32)
    noise = ndimage.gaussian_filter(noise, grain, axes=(0, 1))
    haze = smooth_noise(rng, scene.image.shape[:2], side)[0, ..., None].astype(np.float32)
    image = noise / noise.std() + rng.choice([0, _log_uniform(rng, 1, 30)]) * haze
    labels = np.zeros_like(scene.labels)
    return Scene(image, labels, scene.diameter, is_covered=labels == 0)


def cell_brightness(image: np.ndarray, labels: np.ndarray) -> float:
    """Return how far a normalised image's cells lie from its background, or 1 without cells."""
    return float(np.median(np.abs(image[labels > 0]))) if labels.max() > 0 else 1.0


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
