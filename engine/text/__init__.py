"""Tokenizers, sentence splitting and file readers."""
