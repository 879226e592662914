"""Scores, and which of several models is better."""
