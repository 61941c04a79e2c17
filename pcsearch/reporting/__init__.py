"""Wording, tables and pages. They show what `analysis` has computed."""
