"""Folds and test sets that keep each patient on one side."""
