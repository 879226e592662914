"""The model families, the blocks they share, and their fast linear layers."""
