"""Sections stained with H&E or by immunohistochemistry. The labels are the nuclei."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from tools.shipped.drawing.chance import clouds, log_uniform, sometimes, specks
from tools.shipped.drawing.packing import (
    Cells,
    Painting,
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

EOSIN_SHARE = 0.45
TUMOUR, LYMPHOCYTE, SPINDLE = range(3)
# A stain's optical densities in red, green and blue lie between its two rows.
HAEMATOXYLIN = ((0.68, 0.68, 0.27), (0.5, 0.8, 0.33))
COUNTERSTAIN = ((0.76, 0.58, 0.27), (0.63, 0.66, 0.4))
EOSIN = ((0.06, 0.95, 0.2), (0.2, 0.85, 0.48))
SAFFRON = ((0.05, 0.5, 0.8), (0.12, 0.75, 0.6))
BLOOD = ((0.05, 0.85, 0.5), (0.18, 0.8, 0.6))
DAB = ((0.25, 0.53, 0.82), (0.42, 0.6, 0.69))


class _Section(NamedTuple):
    """The maps from `epithelium` to `blood` are amounts of material, of about 1 where present."""

    nuclei: Painting
    cell_type: np.ndarray
    nearest_nucleus: np.ndarray
    epithelium: np.ndarray
    cytoplasm: np.ndarray
    membranes: np.ndarray
    collagen: np.ndarray
    chromatin: np.ndarray
    blood: np.ndarray


def draw_histology(
    rng: np.random.Generator, side: int, diameter: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return an RGB image from 0 to 1, and the labels of its nuclei."""
    section = _draw_section(rng, side, diameter)
    stain = _with_eosin if rng.random() < EOSIN_SHARE else _with_antibody
    return _scan(rng, stain(rng, section, diameter), diameter), section.nuclei.labels


def _draw_section(rng: np.random.Generator, side: int, diameter: float) -> _Section:
    rough = clouds(rng, side, 0.25 * diameter)
    fine = clouds(rng, side, max(diameter * rng.uniform(0.02, 0.05), 0.6))
    nests = clouds(rng, side, diameter * rng.uniform(1.3, 3.5)) + rng.uniform(-1.3, 2)
    lumen = clouds(rng, side, diameter * rng.uniform(0.7, 2.5)) - rng.uniform(0.7, 3.2)
    strands, flow = fibres(rng, side, diameter)
    cells, cell_type = _place_nuclei(rng, nests, lumen, flow, diameter)
    maps = paint(cells, side, rng.uniform(0, 0.5))
    nuclei = distort(rng, maps, diameter * rng.uniform(0.15, 0.3), rng.uniform(0.12, 0.32))
    inside, distance = nuclei.labels > 0, outline_distance(nuclei.labels)
    nearest, to_membrane = territories(rng, cells.centre, side, diameter)

    epithelium = soft_step(8 * nests + rough)
    tissue = soft_step(-25 * lumen + 2 * rough)
    holes = clouds(rng, side, max(diameter * log_uniform(rng, 0.07, 0.25), 1)) + 0.35 * fine
    intact = soft_step(rng.uniform(1, 3) * (holes + rng.uniform(-0.2, 2.5)))
    membranes = np.exp(-np.square(to_membrane / max(diameter * rng.uniform(0.04, 0.12), 1.2)))
    own = np.exp(rng.uniform(0.05, 0.3) * rng.normal(size=len(cell_type)))
    own[rng.random(len(own)) < sometimes(rng, 0.35, 0.1, 1)] *= 0.2
    clear_zone = max(diameter * rng.uniform(0.08, 0.25), 1.5)
    shrinkage = 1 - sometimes(rng, 0.5, 0.3, 1) * soft_step(rough) * soft_step(
        clear_zone - distance
    )
    cytoplasm = own.astype(np.float32)[nearest] * intact * shrinkage
    cytoplasm = np.maximum(
        cytoplasm + rng.uniform(-0.7, 0.8) * membranes * soft_step(rough + 0.5), 0
    )
    cytoplasm *= np.exp(rng.uniform(0.08, 0.3) * fine + 0.12 * rough) * epithelium * tissue
    collagen = np.exp(rng.uniform(0.1, 0.4) * strands + 0.1 * fine) * np.sqrt(intact) * shrinkage
    collagen *= soft_step(2 * (strands + rng.uniform(0, 2))) * (1 - epithelium) * tissue
    blood = _red_cells(rng, lumen, diameter) * ~inside
    covered = (1 - rng.uniform(0.3, 0.8) * inside.astype(np.float32)) * (1 - np.minimum(blood, 1))
    chromatin = _chromatin(rng, cells, cell_type, nuclei, distance, diameter)
    return _Section(
        nuclei,
        cell_type,
        nearest,
        epithelium * tissue,
        cytoplasm * covered,
        membranes * np.exp(0.35 * rough + 0.2 * fine) * tissue * ~inside,
        collagen * covered,
        chromatin,
        blood,
    )


def _place_nuclei(
    rng: np.random.Generator,
    nests: np.ndarray,
    lumen: np.ndarray,
    flow: np.ndarray,
    diameter: float,
) -> tuple[Cells, np.ndarray]:
    """Tumour nuclei fill the nests, spindles follow the fibres, and lymphocytes go anywhere."""
    side, count = len(nests), int(8 * (len(nests) / diameter) ** 2)
    centre = random_points(rng, side, count)
    in_nest = value_at(nests, centre) > 0
    infiltrate = rng.uniform(0.6, 1) if rng.random() < 0.18 else sometimes(rng, 0.6, 0, 0.2)
    immune_in_stroma = rng.random()
    is_immune = rng.random(count) < np.where(in_nest, infiltrate, immune_in_stroma)
    cell_type = np.where(is_immune, LYMPHOCYTE, np.where(in_nest, TUMOUR, SPINDLE))
    variety = np.array([rng.uniform(0.08, 0.28), 0.1, 0.22])[cell_type]
    size = np.array([1, rng.uniform(0.55, 0.85), rng.uniform(0.55, 0.8)])[cell_type]
    size *= np.exp(variety * np.clip(rng.normal(size=count), -2.5, 2))
    in_stroma = log_uniform(rng, 0.04, 0.2) + immune_in_stroma**2 * rng.uniform(0, 0.4)
    coverage = np.where(in_nest, rng.uniform(0.17, 0.7), in_stroma)
    coverage *= (value_at(lumen, centre) < -0.1) + 0.01
    frequency = coverage / size**2
    size *= diameter / np.median(rng.choice(size, 200, p=frequency / frequency.sum()))
    chosen = rng.random(count) < coverage * side**2 / (count * np.pi / 4 * size**2)
    chosen[0] = True
    oval = np.array([log_uniform(rng, 0.3, 1.8), 0.4, rng.uniform(2, 5)])[cell_type]
    stretch = 1 + oval * rng.uniform(0.15, 1, count)
    disorder = np.where(cell_type == SPINDLE, 0.15, log_uniform(rng, 0.2, 3))
    heading = value_at(flow, centre) * np.exp(1j * disorder * rng.normal(size=count))
    cells = ovals(centre, heading, size, stretch).select(chosen)
    cells = push_apart(cells, 10, rng.uniform(0.9, 1.25))
    kept = without_overlaps(cells, 0.6)
    return cells.select(kept), cell_type[chosen][kept]


def _chromatin(
    rng: np.random.Generator,
    cells: Cells,
    cell_type: np.ndarray,
    nuclei: Painting,
    distance: np.ndarray,
    diameter: float,
) -> np.ndarray:
    """Vesicular nuclei are pale, with a dark rim and nucleoli. Dense ones are evenly dark."""
    side, count = len(distance), len(cell_type)
    typical = np.array([rng.uniform(0.1, 1), rng.uniform(0, 0.25), rng.uniform(0, 0.6)])
    vesicular = nuclei.spread(np.clip(typical[cell_type] + 0.18 * rng.normal(size=count), 0, 1))
    own = np.array([1, rng.uniform(1.1, 1.7), rng.uniform(0.8, 1.3)])[cell_type]
    own *= np.exp(rng.uniform(0.08, 0.3) * rng.normal(size=count))
    grains = clouds(rng, side, max(diameter * rng.uniform(0.02, 0.06), 0.6))
    patches = clouds(rng, side, 0.16 * diameter)
    texture = np.exp((0.4 + vesicular) * (rng.uniform(0.12, 0.4) * grains + 0.18 * patches))
    rim = np.exp(-np.square(distance / max(diameter * rng.uniform(0.04, 0.1), 1.1)))
    rim *= rng.uniform(0.3, 1) * np.exp(0.3 * patches)
    dots = sometimes(rng, 0.8, 0.5, 1.6) * nucleoli(rng, cells, side, rng.uniform(0.14, 0.3))
    edge = 1 - rng.uniform(0, 0.4) * (1 - vesicular) * nuclei.reach**4
    sharp = nuclei.spread(own) * edge * ((1 - 0.7 * vesicular) * texture + vesicular * (rim + dots))
    # A nucleus that is cut at a slant, or lies out of focus, has a soft edge.
    softness = soft_step(1.5 * clouds(rng, side, 0.6 * diameter) + rng.uniform(-1.5, 1))
    return sharp + softness * (ndimage.gaussian_filter(sharp, 0.5 + diameter / 22) - sharp)


def _red_cells(rng: np.random.Generator, lumen: np.ndarray, diameter: float) -> np.ndarray:
    """Discs with a pale centre, gathered in and around the gaps."""
    side = len(lumen)
    if rng.random() > 0.35:
        return np.zeros_like(lumen)
    points = random_points(rng, side, int(2 * (side / diameter) ** 2))
    score = value_at(lumen, points) + rng.uniform(0.1, 0.8) * rng.normal(size=len(points))
    count = int(len(points) * log_uniform(rng, 0.02, 0.15)) + 1
    size = diameter * rng.uniform(0.5, 0.8) * rng.uniform(0.8, 1.1, count)
    stretch = 1 + 1.5 * rng.random(count) ** 2
    discs = ovals(points[np.argsort(-score)[:count]], random_headings(rng, count), size, stretch)
    owner, reach, _ = paint(push_apart(discs, 4, 0.85), side)
    pallor = 1 - rng.uniform(0, 0.6) * np.exp(-5 * reach**2)
    return rng.uniform(0.7, 1.2, count).astype(np.float32)[owner] * pallor * (1 - reach**8)


def _with_eosin(rng: np.random.Generator, section: _Section, diameter: float) -> np.ndarray:
    """Return the optical density [3, H, W]."""
    strength = log_uniform(rng, 0.8, 3)
    pink = strength * log_uniform(rng, 0.15, 0.6)
    debris = specks(rng, len(section.blood), int(sometimes(rng, 0.4, 3, 50)), 0.6 + diameter / 25)
    basophilia = (
        rng.uniform(0.05, 0.33) * section.cytoplasm + rng.uniform(0, 0.16) * section.collagen
    )
    basophilia *= _mottling(rng, len(debris), diameter)
    blue = strength * (section.chromatin + basophilia + debris * section.cytoplasm)
    eosin = _colour(rng, EOSIN)
    fibre_colour = _colour(rng, SAFFRON) if rng.random() < 0.15 else eosin
    return (
        _colour(rng, HAEMATOXYLIN) * blue
        + eosin * pink * section.cytoplasm
        + fibre_colour * pink * rng.uniform(0.7, 1.6) * section.collagen
        + _colour(rng, BLOOD) * (pink + rng.uniform(0.6, 1.4)) * section.blood
    )


def _with_antibody(rng: np.random.Generator, section: _Section, diameter: float) -> np.ndarray:
    """Return the optical density [3, H, W], with DAB in nuclei, cytoplasm or membranes."""
    side, count = len(section.blood), len(section.cell_type)
    is_immune = np.mean(section.cell_type == LYMPHOCYTE) > rng.uniform(0.2, 0.9)
    target = LYMPHOCYTE if is_immune else TUMOUR
    share = np.where(section.cell_type == target, min(rng.uniform(0.2, 1.6), 1), 0.12)
    level = (rng.random(count) < share) * rng.uniform(rng.uniform(0.1, 0.7), 1.2, count)
    ground = section.cytoplasm + rng.uniform(0.4, 1.2) * section.collagen
    ground *= _mottling(rng, side, diameter)
    chromatin, inside = section.chromatin, section.nuclei.labels > 0
    compartment = rng.choice(["nucleus", "cytoplasm", "membrane"], p=[0.5, 0.25, 0.25])
    if compartment == "nucleus":
        positive = section.nuclei.spread(level)
        brown = log_uniform(rng, 1.1, 3.5) * positive * chromatin ** rng.uniform(0.4, 1)
        brown += sometimes(rng, 0.5, 0, 0.3) * ndimage.gaussian_filter(brown, diameter / 6)
        chromatin = chromatin * (1 - 0.6 * np.minimum(positive, 1))
    else:
        positive = level.astype(np.float32)[section.nearest_nucleus]
        positive = ndimage.gaussian_filter(positive, 1 + diameter / 25)
        patches = np.exp(0.25 * clouds(rng, side, diameter / 3))
        brown = section.cytoplasm * (1 - rng.uniform(0.4, 1) * inside.astype(np.float32))
        if compartment == "membrane":
            brown = rng.uniform(0.1, 0.5) * brown + 1.5 * section.membranes * section.epithelium
        if target == LYMPHOCYTE:
            collar = ndimage.gaussian_filter(section.nuclei.spread(level), diameter / 8) * ~inside
            brown = 0.4 * brown + 4.5 * collar
        brown *= log_uniform(rng, 0.8, 2.6) * positive * patches
    brown += sometimes(rng, 0.7, 0, 0.2) * ground + sometimes(rng, 0.25, 0, 0.6) * section.collagen
    brown += specks(rng, side, int(sometimes(rng, 0.4, 3, 50)), 0.6 + diameter / 30) * ground
    blue = log_uniform(rng, 0.45, 1.5) * (chromatin + rng.uniform(0.06, 0.24) * ground)
    grey = rng.uniform(0.01, 0.08) * (ground + 3 * section.blood)
    brown += rng.uniform(0.05, 0.35) * section.blood
    return _colour(rng, COUNTERSTAIN) * blue + _colour(rng, DAB) * brown + grey


def _mottling(rng: np.random.Generator, side: int, diameter: float) -> np.ndarray:
    """Uneven uptake of stain, so that not every dark patch is a nucleus."""
    grain = max(diameter * log_uniform(rng, 0.05, 0.2), 0.8)
    return np.exp(rng.uniform(0.1, 0.45) * clouds(rng, side, grain))


def _colour(rng: np.random.Generator, stain: tuple[tuple[float, ...], ...]) -> np.ndarray:
    vector = np.abs(rng.dirichlet([1, 1]) @ np.array(stain) + 0.03 * rng.normal(size=3))
    return (vector / np.linalg.norm(vector)).astype(np.float32)[:, None, None]


def _scan(rng: np.random.Generator, density: np.ndarray, diameter: float) -> np.ndarray:
    """Apply the Beer-Lambert law, and add blur, sharpening, a colour cast and noise."""
    side = density.shape[1]
    thickness = np.exp(rng.uniform(0, 0.18) * clouds(rng, side, side / 6))
    blur = log_uniform(rng, 0.55, max(diameter / 16, 1))
    light = np.exp(-ndimage.gaussian_filter(density * thickness, (0, blur, blur)))
    if rng.random() < 0.35:
        light += rng.uniform(0.3, 1) * (light - ndimage.gaussian_filter(light, (0, 1.3, 1.3)))
    glare = rng.uniform(0, 0.08)
    lamp = (rng.uniform(0.9, 1) - sometimes(rng, 0.2, 0.1, 0.45)) * rng.normal(1, 0.02, (3, 1, 1))
    noise = clouds(rng, side, 0.5) + 0.6 * rng.standard_normal(light.shape, np.float32)
    image = lamp.astype(np.float32) * (glare + (1 - glare) * light)
    image += log_uniform(rng, 0.003, 0.02) * noise
    return np.ascontiguousarray(np.clip(image, 0, 1).transpose(1, 2, 0), np.float32)
