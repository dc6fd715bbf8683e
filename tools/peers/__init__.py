"""Scripts that run in a peer's own environment, where keras_w3 is not installed."""
