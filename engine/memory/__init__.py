"""A translation memory: the SQLite store, its index and close matches."""
