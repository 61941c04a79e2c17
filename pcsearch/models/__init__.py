"""Networks as lists of layers, with one folder for each family."""
