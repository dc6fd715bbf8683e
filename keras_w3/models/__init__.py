"""What is stored of a model: its folder, its record, its outputs and its checkpoint."""
