"""The one beam search, its scoring rules and its trace."""
