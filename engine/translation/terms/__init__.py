"""Constrained decoding: getting a model to use a glossary's terms."""
