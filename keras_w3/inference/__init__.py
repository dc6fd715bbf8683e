"""Running an exported model on arrays and files."""
