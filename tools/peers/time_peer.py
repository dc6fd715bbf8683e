"""Time a peer that `tools.compare` trained, from a raw image to labels."""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

from tools.peers.job import normalise, read_answer, time_warm


def main(tool: str, trained: Path, exchange: Path) -> None:
    """Read image.npy in `exchange`, and write timing.json there."""
    thresholds = read_answer(trained)[1]["thresholds"]
    segment = import_module(f"tools.peers.run_{tool}").load(trained, thresholds)
    image = np.load(exchange / "image.npy")
    timing = time_warm(lambda raw: segment(normalise(tool, raw)), image)
    (exchange / "timing.json").write_text(json.dumps(timing))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
