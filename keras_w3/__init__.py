"""Separate touching cells in microscopy images. docs/python.md is the guide."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, because TensorFlow takes seconds to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
