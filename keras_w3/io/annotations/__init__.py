"""Label images, and the outlines that ImageJ, QuPath and other programs save."""
