"""Tokenizers: one abstract base; SentencePiece, `tokenizer.json` and WordPiece; chat templates."""
