"""What `segment` writes. No TensorFlow."""
