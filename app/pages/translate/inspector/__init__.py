"""Inspecting: a sentence's candidates, attention and search."""
