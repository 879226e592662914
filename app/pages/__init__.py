"""The window's four pages."""
