"""The U-Net and its loss, in Keras operations that run on any backend."""
