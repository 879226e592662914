"""The Why tab, and its views."""
