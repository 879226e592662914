"""Writing: the source and its translation, with matches, terms and checks."""
