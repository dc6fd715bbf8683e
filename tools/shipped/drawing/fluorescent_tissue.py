"""One fluorescence channel of a tissue section: a surface marker or a nuclear stain."""

import numpy as np
from scipy import ndimage

from tools.shipped.drawing.chance import clouds, log_uniform, sometimes, specks
from tools.shipped.drawing.packing import (
    Cells,
    Painting,
    as_pairs,
    distort,
    outline_distance,
    ovals,
    paint,
    push_apart,
    random_headings,
    random_points,
    soft_step,
    value_at,
    without_overlaps,
)
from tools.shipped.drawing.tissue import fibres, nucleoli, territories

SURFACE_MARKER_SHARE = 0.5


def draw_fluorescent_tissue(
    rng: np.random.Generator, side: int, diameter: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a grey image with a contrast of about 1, and the labels of what is stained."""
    draw = _immune_cells if rng.random() < SURFACE_MARKER_SHARE else _nuclei
    return draw(rng, side, diameter)


def _immune_cells(
    rng: np.random.Generator, side: int, diameter: float
) -> tuple[np.ndarray, np.ndarray]:
    """Packed cells, of which only some carry the marker. The others are left unlabelled."""
    strands, flow = fibres(rng, side, diameter)
    cells = _crowd(rng, flow, diameter, rng.uniform(0.75, 1.05), rng.uniform(0.3, 1.1), 0.88)
    count = len(cells.centre)
    affinity = value_at(clouds(rng, side, diameter * rng.uniform(0.8, 3)), cells.centre)
    affinity += rng.uniform(0.2, 1.2) * rng.normal(size=count)
    is_positive = affinity >= np.quantile(affinity, 1 - log_uniform(rng, 0.14, 0.9))
    maps = paint(cells, side, rng.uniform(0, 0.6))
    packed = distort(rng, maps, diameter * rng.uniform(0.15, 0.3), rng.uniform(0.12, 0.33))
    stained = packed._replace(labels=packed.labels * is_positive[packed.owner])
    light = _surface_stain(rng, stained, count, diameter)

    ground = _autofluorescence(rng, strands, cells, diameter)
    # Nuclei show as dark holes in the autofluorescence, also those of unstained cells.
    ground *= 1 - rng.uniform(0, 0.5) * soft_step(8 * (0.7 - packed.reach))
    threads = np.exp(-np.square(clouds(rng, side, diameter * rng.uniform(0.2, 0.5)) / 0.2))
    threads *= soft_step(3 * (clouds(rng, side, diameter / 4) - rng.uniform(0.6, 1.8)))
    stray = sometimes(rng, 0.8, 0.2, 0.8) * threads + _debris(rng, side, diameter)
    light += log_uniform(rng, 0.05, 0.28) * ground + stray
    labels = np.unique(np.append(0, stained.labels), return_inverse=True)[1][1:]
    image = _expose(rng, light, diameter, log_uniform(rng, 15, 800))
    return image, labels.reshape(side, side).astype(np.int32)


def _surface_stain(
    rng: np.random.Generator, cells: Painting, count: int, diameter: float
) -> np.ndarray:
    """Broken rings, brighter on one side. A cell that is cut near its top is filled."""
    side, distance = len(cells.labels), outline_distance(cells.labels)
    thickness = max(diameter * rng.uniform(0.07, 0.19), 1)
    uneven = thickness * np.exp(0.25 * clouds(rng, side, diameter / 4))
    ring = np.exp(-np.square((distance - rng.uniform(0.2, 0.8) * uneven) / uneven))
    patches = rng.uniform(0.2, 0.55) * clouds(rng, side, diameter * rng.uniform(0.1, 0.22))
    grains = rng.uniform(0.08, 0.35) * clouds(rng, side, max(diameter / 25, 0.7))
    polarity = cells.along * cells.spread(rng.normal(0, rng.uniform(0.1, 0.5), count))
    areas = np.bincount(cells.owner[cells.labels > 0], minlength=count)
    is_small = areas < 0.45 * diameter**2
    is_tangential = rng.random(count) < rng.uniform(0.03, 0.25) * (1 + 2 * is_small)
    interior = rng.uniform(0.03, 0.35) * rng.uniform(0.5, 1.5, count)
    ring *= soft_step(2 * (clouds(rng, side, diameter / 7) + rng.uniform(0.8, 2.2)))
    filling = cells.spread(np.where(is_tangential, rng.uniform(0.5, 1.1, count), interior))
    own = cells.spread(np.exp(rng.uniform(0.2, 0.55) * np.clip(rng.normal(size=count), -1.6, 2)))
    light = own * (ring + filling * (1 - ring)) * np.exp(patches + grains + polarity)
    # Amplified stain is deposited a little beyond the membrane.
    return light + rng.uniform(0, 0.5) * ndimage.gaussian_filter(light, diameter / 7)


def _nuclei(rng: np.random.Generator, side: int, diameter: float) -> tuple[np.ndarray, np.ndarray]:
    strands, flow = fibres(rng, side, diameter)
    coverage, oval = rng.uniform(0.2, 0.9), log_uniform(rng, 0.25, 2)
    cells = _crowd(rng, flow, diameter, coverage, oval, rng.uniform(0.9, 1.15))
    outside = clouds(rng, side, diameter * rng.uniform(1, 3.5))
    outside -= np.quantile(value_at(outside, cells.centre), min(rng.uniform(0.4, 1.4), 1))
    is_stray = rng.random(len(cells.centre)) < rng.uniform(0, 0.2)
    cells = cells.select((value_at(outside, cells.centre) <= 0.01) | is_stray)
    is_mitotic = rng.random(len(cells.centre)) < sometimes(rng, 0.45, 0.01, 0.12)
    cells = cells._replace(radius=cells.radius * np.where(is_mitotic, 0.55, 1))
    maps = paint(cells, side, rng.uniform(0, 0.5))
    nuclei = distort(rng, maps, diameter * rng.uniform(0.15, 0.35), rng.uniform(0.06, 0.28))
    light = _nuclear_stain(rng, cells, nuclei, is_mitotic, diameter)

    tissue = 1 - rng.uniform(0.3, 1) * soft_step(4 * outside - 2)
    ground = log_uniform(rng, 0.06, 0.42) * _autofluorescence(rng, strands, cells, diameter)
    # Nuclei in other planes give a haze with no outline.
    other_planes = ndimage.gaussian_filter(np.rot90(light), diameter * rng.uniform(0.25, 0.45))
    ground += sometimes(rng, 0.6, 0.1, 0.5) * other_planes
    light += tissue * ground * (1 - 0.6 * (nuclei.labels > 0)) + _debris(rng, side, diameter)
    photons = log_uniform(rng, 5, 400) * max(20 / diameter, 1) ** 2
    return _expose(rng, light, diameter, photons), nuclei.labels


def _nuclear_stain(
    rng: np.random.Generator,
    cells: Cells,
    nuclei: Painting,
    is_mitotic: np.ndarray,
    diameter: float,
) -> np.ndarray:
    """Chromatin with dark nucleoli and bright chromocentres. Mitotic chromosomes are lumpy."""
    side, count, distance = len(nuclei.labels), len(is_mitotic), outline_distance(nuclei.labels)
    own = np.exp(rng.uniform(0.1, 0.42) * np.clip(rng.normal(size=count), -1.8, 2))
    grains = clouds(rng, side, max(diameter * rng.uniform(0.025, 0.07), 0.7))
    patches = clouds(rng, side, diameter * rng.uniform(0.08, 0.15))
    lumpiness = rng.uniform(0.03, 0.22) * rng.uniform(0.5, 1.5, count) + 0.3 * is_mitotic
    texture = np.exp(rng.uniform(0.03, 0.25) * grains + nuclei.spread(lumpiness) * patches)
    chromocentres = sometimes(rng, 0.35, 0.4, 1.4) * nucleoli(rng, cells, side, 0.18)
    holes = sometimes(rng, 0.7, 0.35, 0.95) * nucleoli(rng, cells, side, rng.uniform(0.2, 0.5))
    rim = sometimes(rng, 0.4, 0.2, 1) * np.exp(-np.square(distance / max(diameter / 10, 1.5)))
    interphase = (1 - holes) * (1 + rim) + chromocentres
    mitotic = 1.8 * soft_step(2 * (patches + 3 - 3 * nuclei.reach**2)) + 0.3
    edge = 1 - rng.uniform(0.3, 0.75) * np.exp(-distance / (diameter * rng.uniform(0.05, 0.15)))
    chromatin = np.where(is_mitotic[nuclei.owner], mitotic, interphase)
    return nuclei.spread(own) * chromatin * texture * edge


def _crowd(
    rng: np.random.Generator,
    flow: np.ndarray,
    diameter: float,
    coverage: float,
    oval: float,
    spacing: float,
) -> Cells:
    """Ovals that cover about that share of the field, and at times follow the fibres."""
    side = len(flow)
    count = int(coverage * side**2 / (np.pi / 4 * diameter**2)) + 1
    centre, heading = random_points(rng, side, count), random_headings(rng, count)
    if rng.random() < 0.5:
        heading = value_at(flow, centre) * heading ** rng.uniform(0.05, 0.3)
    size = diameter * np.exp(rng.uniform(0.08, 0.25) * np.clip(rng.normal(size=count), -2.5, 2))
    cells = push_apart(ovals(centre, heading, size, 1 + oval * rng.random(count)), 12, spacing)
    in_view = (np.abs(as_pairs(cells.centre) - side / 2) < side / 2 + diameter / 4).all(1)
    return cells.select(without_overlaps(cells, 0.55) & in_view)


def _autofluorescence(
    rng: np.random.Generator, strands: np.ndarray, cells: Cells, diameter: float
) -> np.ndarray:
    """Mottled cytoplasm and collagen, with a median of about 1."""
    side = len(strands)
    stroma = soft_step(3 * (clouds(rng, side, 2 * diameter) + rng.uniform(-2, 1)))
    mottling = rng.uniform(0.18, 0.5) * clouds(rng, side, diameter * log_uniform(rng, 0.04, 0.3))
    if rng.random() < 0.4:
        nearest, to_membrane = territories(rng, cells.centre, side, diameter)
        mottling += rng.normal(0, 0.2, len(cells.centre))[nearest]
        mottling += rng.uniform(-0.7, 0.5) * np.exp(-to_membrane / (0.1 * diameter))
    return np.exp(mottling + stroma * (rng.uniform(0.15, 0.55) * strands + rng.uniform(-0.6, 0.4)))


def _debris(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """Bright aggregates, much smaller than a cell."""
    count = int(sometimes(rng, 0.6, 0, 0.5) * (side / diameter) ** 2)
    radius = max(diameter * rng.uniform(0.03, 0.08), 0.6)
    return log_uniform(rng, 0.3, 1.6) * specks(rng, side, count, radius)


def _expose(
    rng: np.random.Generator, light: np.ndarray, diameter: float, photons: float
) -> np.ndarray:
    """Add blur, uneven staining and shot noise, for that many photons at a brightness of 1."""
    side = len(light)
    light = ndimage.gaussian_filter(light, log_uniform(rng, 0.55, max(diameter / 14, 0.9)))
    defocus = sometimes(rng, 0.5, 0.3, 1) * soft_step(2 * clouds(rng, side, 1.5 * diameter))
    light += defocus * (ndimage.gaussian_filter(light, diameter / 14) - light)
    light *= np.exp(sometimes(rng, 0.7, 0, 0.3) * clouds(rng, side, side / 6))
    noise = np.sqrt((light + rng.uniform(0.01, 0.2)) / photons)
    image = light + noise * clouds(rng, side, sometimes(rng, 0.4, 0.3, 0.7))
    black = np.quantile(image, sometimes(rng, 0.3, 0, 0.15))
    white = np.quantile(image, 1 - sometimes(rng, 0.3, 0, 0.015))
    return np.clip(image, black, white).astype(np.float32)
