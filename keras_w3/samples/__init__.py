"""Annotated images, normalised for the network, to train or validate on."""
