"""The models that ship with keras-w3. Each folder is a TF Serving base path."""
