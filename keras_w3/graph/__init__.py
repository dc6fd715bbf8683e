"""All that a SavedModel holds, in stock TensorFlow operations."""
