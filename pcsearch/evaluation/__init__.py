"""Scores of predictions, their ranking, and their correction for luck. Needs no torch."""
