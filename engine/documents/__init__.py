"""A work in segments and its file; translating, finishing and exporting a document."""
