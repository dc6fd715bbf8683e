"""The steps of `tools.make_shipped_model`. Training needs no TensorFlow, only a Keras backend."""
