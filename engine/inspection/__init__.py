"""Looking inside a model: attention, alignment, heads and the search tree."""
