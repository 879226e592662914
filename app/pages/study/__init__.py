"""Studies: one question put to many sentences."""
