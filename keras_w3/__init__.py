"""Separate touching cells in microscopy images."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, because TensorFlow takes seconds to load and few of these need it.
_MODULE_OF = {
    "InputError": "errors",
    "Settings": "settings",
    "evaluate": "metrics.evaluation",
    "three_classes": "supervision.classes",
    "count_classes": "supervision.classes",
    "triplex_weights": "supervision.weights",
    "augment": "supervision.augmentation",
    "WeightedCrossEntropy": "network.loss",
    "normalise": "graph.normalisation",
    "make_dataset": "training.dataset",
    "fit": "training.fitting",
    "export": "training.ensemble",
    "load": "inference.model",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'keras_w3' has no attribute {name!r}")
    return getattr(import_module(f"keras_w3.{_MODULE_OF[name]}"), name)
