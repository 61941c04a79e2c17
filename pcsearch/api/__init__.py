"""A short function for each thing that a user does. The commands call these."""
