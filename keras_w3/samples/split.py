"""Holding out validation data, even from a single image."""

from collections.abc import Sequence

import numpy as np

from keras_w3.errors import InputError
from keras_w3.labels.cells import cell_areas, cell_centres
from keras_w3.samples.sample import Sample
from keras_w3.settings import Validation


def split(rng: np.random.Generator, samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Return training and validation samples that share no pixel and both hold cells.

    Validation draws on many images, since thresholds that suit a few can fail on the others.
    """
    annotated = [index for index, sample in enumerate(samples) if sample.has_cells]
    if len(annotated) < Validation.min_images_to_hold_out_whole:
        rests, strips, cells_due = [], list[Sample](), 0.5
        for sample in samples:
            # Images with few cells take turns, so that together they give no more than the share.
            cells_due += Validation.share * len(cell_areas([sample.labels]))
            rest, strip = _cut_strip(rng, sample, max(int(cells_due), not strips))
            rests.append(rest)
            if strip is not None:
                strips.append(strip)
                cells_due -= max(int(cells_due), 1)
        if strips:
            return rests, strips
    if len(annotated) < 2:
        raise InputError(
            f"{samples[annotated[0]].name}: one cell is too few to both train and validate."
            " Outline more cells, or give `val`."
        )
    count = np.clip(round(Validation.share * len(annotated)), 1, Validation.max_images)
    held_out = rng.permutation(annotated)[:count].tolist()
    training = [sample for index, sample in enumerate(samples) if index not in held_out]
    return training, [samples[index] for index in sorted(held_out)]


def split_as_in_format_1(
    rng: np.random.Generator, samples: Sequence[Sample], max_pixels: float
) -> tuple[list[Sample], list[Sample]]:
    """Return the split that checkpoints of format 1, and the shipped weights, were trained on."""
    annotated, share = [index for index, each in enumerate(samples) if each.has_cells], 0.15
    if len(annotated) < 20:
        counts = [max(round(share * len(cell_areas([each.labels]))), 1) for each in samples]
        parts = [_cut_strip(rng, *pair) for pair in zip(samples, counts, strict=True)]
        if strips := [strip for _, strip in parts if strip]:
            return [rest for rest, _ in parts], strips
    drawn = rng.permutation(annotated)[: max(round(share * len(annotated)), 1)]
    pixels = np.cumsum([samples[index].labels.size for index in drawn])
    held_out = sorted(drawn[: max(3, np.count_nonzero(pixels <= max_pixels))])
    training = [sample for index, sample in enumerate(samples) if index not in held_out]
    return training, [samples[index] for index in held_out]


def validation_pixels(scale: float) -> float:
    """Return the most pixels to validate on. The limit holds both before and after rescaling."""
    return Validation.max_pixels / max(scale, 1) ** 2


def limit_pixels(
    rng: np.random.Generator, samples: Sequence[Sample], max_pixels: float
) -> list[Sample]:
    """If `samples` exceed `max_pixels`, cut each down to a window around one of its cells."""
    shrink = np.sqrt(max_pixels / sum(sample.labels.size for sample in samples))
    if shrink >= 1:
        return list(samples)
    windows = []
    for sample in samples:
        shape = np.array(sample.labels.shape)
        size = np.ceil(shape * shrink).astype(int)
        centre = rng.choice(np.argwhere(sample.labels > 0)) if sample.has_cells else shape // 2
        start = np.clip(centre - size // 2, 0, shape - size)
        windows.append(sample.cut(tuple(map(slice, start, start + size))))
    return windows


def _cut_strip(
    rng: np.random.Generator, sample: Sample, count: int
) -> tuple[Sample, Sample | None]:
    """Return the rest, and a strip along one edge that holds `count` of the cells.

    The cut follows the cells, not the area, since an annotator may have kept to one corner.
    """
    centres = cell_centres(sample.labels)
    if len(centres) < 2 or not count:
        return sample, None
    axis = int(np.ptp(centres, axis=0).argmax())
    positions = np.sort(centres[:, axis])
    count = min(count, len(centres) - 1)
    at_start = bool(rng.integers(2))
    after = count if at_start else len(centres) - count
    cut = int(np.ceil(positions[after - 1 : after + 1].mean()))
    first, second = (
        sample.cut((slice(None),) * axis + (part,)) for part in (slice(cut), slice(cut, None))
    )
    if not (first.has_cells and second.has_cells):
        return sample, None
    return (second, first) if at_start else (first, second)
