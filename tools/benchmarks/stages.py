"""Where the time of `Model.segment` goes."""

import time
import timeit
from collections import defaultdict
from typing import Any
from unittest.mock import patch

import numpy as np

from keras_w3.inference.model import Model
from keras_w3.runtime.session import Signatures

STAGES = {
    "Measuring the contrast": ("statistics", "baseline", "tile_blocks", "block_statistics"),
    "Estimating the size": ("size",),
    "Network": ("tile_maps",),
    "Decoding": ("decode_watershed",),
    "The rest": (),
}
RUNS = 5


def time_stages(model: Model, image: np.ndarray) -> list[float]:
    """Return the median seconds of each of `STAGES`."""
    return np.median([_time_once(model, image) for _ in range(RUNS)], axis=0).tolist()


def _time_once(model: Model, image: np.ndarray) -> list[float]:
    spent, run = defaultdict[str, float](float), Signatures.run

    def timed(signatures: Signatures, name: str, **inputs: Any) -> np.ndarray:
        started = time.perf_counter()
        output = run(signatures, name, **inputs)
        spent[name] += time.perf_counter() - started
        return output

    with patch.object(Signatures, "run", timed):
        total = timeit.timeit(lambda: model.segment(image), number=1)
    *seconds, _ = (sum(spent[name] for name in names) for names in STAGES.values())
    return [*seconds, total - sum(seconds)]
