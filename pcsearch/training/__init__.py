"""Fitting a candidate to the training rows of its splits."""
