"""Segment an array with the shipped model, and score the result."""

from pathlib import Path

import tifffile

import keras_w3

data = Path(__file__).parent / "nuclei"
labels = keras_w3.load().segment(tifffile.imread(data / "images/nuclei_1.tif"))
scores = keras_w3.evaluate(labels, tifffile.imread(data / "masks/nuclei_1.tif"))
print(f"{labels.max()} cells, PQ {scores['pq']:.3f}")
