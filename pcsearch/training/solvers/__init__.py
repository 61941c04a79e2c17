"""Fitting a head or a pooling in closed form or by a solver, without epochs."""
