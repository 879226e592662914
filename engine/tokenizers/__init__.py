"""Tokenizers with character spans, and chat templates."""
