"""Tables and pictures of labels, from arrays and for the result files alike."""
