"""Panoptic quality and average precision. No TensorFlow."""
