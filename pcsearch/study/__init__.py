"""A study in its database: its settings, its trials, and the workers' claims on them."""
