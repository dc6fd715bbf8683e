"""The result files of one image."""
