"""A reader for each kind of image file. Each has `open_series`, which gives a list of `Series`."""
