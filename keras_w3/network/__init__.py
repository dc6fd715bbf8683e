"""The U-Net and its loss, in Keras operations that run on any backend."""

# Keras finds our own layers in a stored network by the names that this import registers.
from keras_w3.network import unet  # noqa: F401
