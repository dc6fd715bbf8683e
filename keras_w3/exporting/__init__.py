"""Writing a model: its tuned thresholds, its signatures, and ensembles."""
