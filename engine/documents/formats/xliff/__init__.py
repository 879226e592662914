"""XLIFF 1 and 2."""
