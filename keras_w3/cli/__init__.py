"""The keras-w3 command: parse, call the library, print."""
