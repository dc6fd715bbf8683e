"""What a folder holds: images, annotations and results, told apart by their names."""
