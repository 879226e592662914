"""Postprocessing: from what the model wrote to what the reader should get."""
