"""Time a peer that the comparison trained, from a raw image to labels, whenever asked."""

import sys
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from tools.peers.job import normalise, read_answer, time_call


def main(tool: str, trained: Path, caller: Connection) -> None:
    """Answer each path of an .npy image with `time_call`'s result, until None comes."""
    thresholds = read_answer(trained)[1]["thresholds"]
    segment = import_module(f"tools.peers.run_{tool}").load(trained, thresholds)
    for path in iter(caller.recv, None):
        caller.send(time_call(lambda raw: segment(normalise(tool, raw)), np.load(path)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Connection(int(sys.argv[3])))
