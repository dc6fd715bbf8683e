"""Checking annotations before any training. No TensorFlow."""
