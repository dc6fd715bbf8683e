"""Folders in, files out: planning, writers, manifests, the report and dask."""
