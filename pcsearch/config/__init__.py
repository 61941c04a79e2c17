"""What users write and save: the Candidate, the search space, and their YAML forms."""
