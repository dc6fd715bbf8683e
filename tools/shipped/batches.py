"""Mixed batches from all processors. tf.data's one interpreter would starve a large GPU."""

import math
import mmap
import multiprocessing
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from itertools import count, product
from multiprocessing.connection import Connection

import numpy as np
from scipy import ndimage

from keras_w3.settings import Augmentation, Settings
from keras_w3.supervision.crops import CROPS_PER_PATCH, CropSampler
from keras_w3.supervision.warp import smooth_noise
from tools.shipped.sources import DRAWN, REAL, Fields, draw_fields

WORKERS = max((os.cpu_count() or 1) - 1, 1)
# So many batches in a row may be cut from the same patches.
BATCHES_PER_TURN = 2 * CROPS_PER_PATCH * WORKERS
# For all workers together, and for a share of 1.
DRAWN_FIELDS = 10_000
INVERTED_SHARE = 0.08
BLURRED_SHARE = 0.1
SHADED_SHARE = 0.1
STORED_AS = {"image": np.float16, "classes": np.int8, "weights": np.float16, "depth": np.float16}

Batch = dict[str, np.ndarray]


class _RealSettings(Settings):
    """Real images are few, and have to stand for other magnifications and stains too."""

    @property
    def augmentation(self) -> Augmentation:
        return replace(
            super().augmentation,
            warped_share=0.65,
            zoom_factor=2.0,
            stretch_factor=1.25,
            elastic_shift=2.0,
            gamma_factor=1.5,
            noisy_share=0.15,
        )


def mixed_batches(real: Mapping[str, Fields], settings: Settings) -> Iterator[Batch]:
    """Endless batches like those of `make_dataset`. This forks, so it comes before any model."""
    # Each worker fills one of its two shelves while the other is read.
    shape = (WORKERS, 2, CROPS_PER_PATCH, settings.batch_size, *[settings.crop_size] * 2)
    shelves = {
        name: np.ndarray(shape, dtype, mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize))
        for name, dtype in STORED_AS.items()
    }
    pipes = []
    for worker in range(WORKERS):
        ours, theirs = multiprocessing.Pipe()
        own = {name: shelf[worker] for name, shelf in shelves.items()}
        job = (real, replace(settings, seed=settings.seed * WORKERS + worker), own, theirs)
        multiprocessing.get_context("fork").Process(target=_fill, args=job, daemon=True).start()
        theirs.close()
        pipes.append(ours)
    return _read(shelves, pipes)


def _read(shelves: Batch, pipes: list[Connection]) -> Iterator[Batch]:
    nothing = np.zeros(shelves["image"].shape[3:], np.int8)
    for turn in count():
        for pipe in pipes:
            pipe.recv()
        # Crops of one patch are alike, so they go to batches far apart. The workers are slower
        # than the GPU, so each crop serves again, upside down.
        for step, crop, worker in product((1, -1), range(CROPS_PER_PATCH), range(len(pipes))):
            place = np.s_[worker, turn % 2, crop, :, ::step]
            batch = {name: shelf[place].copy() for name, shelf in shelves.items()}
            yield batch | {"image": batch["image"][..., None], "unchecked": nothing}
        for pipe in pipes:
            pipe.send(None)


def _fill(real: Mapping[str, Fields], settings: Settings, shelves: Batch, pipe: Connection) -> None:
    os.nice(5)
    # A sampler for each source, so that each keeps its own class balance.
    rng = np.random.default_rng(settings.seed)
    samplers = [CropSampler(*real[name], _RealSettings(**asdict(settings))) for name in REAL]
    for kind, share in DRAWN.items():
        fields = draw_fields(rng, kind, round(DRAWN_FIELDS * share / WORKERS))
        samplers.append(CropSampler(*fields, settings))
    shares = [*REAL.values(), *DRAWN.values()]
    for turn in count():
        if turn >= 2:
            pipe.recv()
        for place in range(settings.batch_size):
            sampler = samplers[rng.choice(len(samplers), p=shares)]
            crops = sampler.crops(turn * settings.batch_size + place)
            for image in crops.image[..., 0]:
                _degrade(rng, image)
            for name, shelf in shelves.items():
                shelf[turn % 2, :, place] = getattr(crops, name).reshape(-1, *shelf.shape[-2:])
        pipe.send(None)


def _degrade(rng: np.random.Generator, image: np.ndarray) -> None:
    """In place: the faults of other microscopes, which a fit to one lab's images does not need."""
    if rng.random() < BLURRED_SHARE:
        image[:] = ndimage.gaussian_filter(image, rng.uniform(0.5, 1.5))
    if rng.random() < SHADED_SHARE:
        gain, light = smooth_noise(rng, (len(image), len(image)), rng.uniform(60, 200))
        image[:] = image * np.exp(0.25 * gain) + rng.uniform(0, 0.2) * light
    if rng.random() < INVERTED_SHARE:
        image *= -1
