"""What a study's stored predictions show. These modules compute, and hold no wording."""
