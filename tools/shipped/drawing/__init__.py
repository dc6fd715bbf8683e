"""Drawn fields with exact labels, for the kinds of cell that the shipped model's data lacks."""
