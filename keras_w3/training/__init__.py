"""From a folder of annotated images to an exported model."""
