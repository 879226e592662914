"""Preprocessing: from a typed sentence to what the model should read."""
