"""Running a stored model: its vetted graph, with the convolutions in 8 bits if it has them."""
