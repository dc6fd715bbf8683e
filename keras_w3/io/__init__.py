"""Images, masks, model folders and results on disk. No TensorFlow."""
