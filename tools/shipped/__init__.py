"""The steps of `tools.shipped.make`. Training needs no TensorFlow, only a Keras backend."""
