"""Which way a text reads."""

from unicodedata import bidirectional


def is_right_to_left(text: str) -> bool:
    """By its first letter, as Unicode decides it for a paragraph."""
    return next((kind for kind in map(bidirectional, text) if kind in ("L", "R", "AL")), "L") != "L"
