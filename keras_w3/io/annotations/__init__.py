"""Label images, ImageJ ROIs and QuPath GeoJSON."""
