"""Benchmarks and recipes. Run them from the checkout, as `python -m tools.<name>`."""
