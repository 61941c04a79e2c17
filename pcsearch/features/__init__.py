"""What a candidate's frozen layers make of an image: computed once, and stored."""
