"""The processes that score a study's trials, and what they report."""
