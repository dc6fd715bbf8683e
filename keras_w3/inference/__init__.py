"""Arrays in, labels out: the model, tiles and stacks."""
