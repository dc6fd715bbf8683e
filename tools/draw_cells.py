"""Draw fields of fluorescent nuclei with exact labels: the examples, and data for the tests."""

from pathlib import Path

import click
import numpy as np
import tifffile
from scipy import ndimage
from skimage.segmentation import relabel_sequential

CAMERA_OFFSET = 100
BACKGROUND_PHOTONS = 30
PLACEMENT_TRIES_PER_CELL = 50


def draw_field(
    rng: np.random.Generator,
    shape: tuple[int, int] = (256, 256),
    cells: int = 40,
    diameter: float = 22.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a uint16 image and its int32 labels. About half of the cells touch another."""
    labels = np.zeros(shape, np.int32)
    # How far out each pixel lies in its cell, from 0 at the centre to 1 at the rim.
    reach = np.ones(shape)
    for number, centre in enumerate(_place(rng, shape, cells, diameter), 1):
        in_this_cell = _ellipse(rng, shape, centre, diameter)
        labels[in_this_cell < reach] = number
        reach = np.minimum(reach, in_this_cell)
    brightness = rng.uniform(350, 700, labels.max() + 1)[labels] * (labels > 0)
    texture = ndimage.gaussian_filter(rng.standard_normal(shape), diameter / 16)
    light = brightness * (1 - 0.45 * reach**4) * np.exp(0.1 * texture / texture.std())
    photons = rng.poisson(ndimage.gaussian_filter(light, diameter / 28) + BACKGROUND_PHOTONS)
    return (photons + CAMERA_OFFSET).astype(np.uint16), relabel_sequential(labels)[0]


def write_fields(folder: Path, fields: list[tuple[np.ndarray, np.ndarray]]) -> None:
    """Write `folder`/images and `folder`/masks, as `keras-w3 fit` reads them."""
    for kind, arrays in zip(("images", "masks"), zip(*fields, strict=True), strict=True):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for number, array in enumerate(arrays, 1):
            path = folder / kind / f"nuclei_{number}.tif"
            tifffile.imwrite(path, array.astype(np.uint16), compression="zlib")


def _place(
    rng: np.random.Generator, shape: tuple[int, int], cells: int, diameter: float
) -> list[np.ndarray]:
    centres: list[np.ndarray] = []
    for _ in range(PLACEMENT_TRIES_PER_CELL * cells):
        centre = rng.uniform(0, shape)
        if centres and rng.random() < 0.4:
            angle = rng.uniform(0, 2 * np.pi)
            step = 0.92 * diameter * np.array([np.sin(angle), np.cos(angle)])
            centre = centres[rng.integers(len(centres))] + step
        is_inside = np.all((centre > diameter / 4) & (centre < np.array(shape) - diameter / 4))
        if is_inside and all(np.hypot(*(centre - other)) > 0.9 * diameter for other in centres):
            centres.append(centre)
        if len(centres) == cells:
            break
    return centres


def _ellipse(
    rng: np.random.Generator, shape: tuple[int, int], centre: np.ndarray, diameter: float
) -> np.ndarray:
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    turned = (columns - centre[1] + 1j * (rows - centre[0])) * np.exp(1j * rng.uniform(0, np.pi))
    radius, stretch = diameter / 2 * rng.uniform(0.85, 1.15), rng.uniform(1, 1.25)
    return np.hypot(turned.real / stretch, turned.imag * stretch) / radius


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), default="examples/nuclei")
def main(folder: Path) -> None:
    """Write the example images to FOLDER."""
    rng = np.random.default_rng(0)
    plans = [((256, 256), 30, 24.0), ((256, 320), 70, 20.0), ((256, 256), 18, 32.0)]
    write_fields(folder, [draw_field(rng, *plan) for plan in plans])


if __name__ == "__main__":
    main()
