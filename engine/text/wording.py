"""Counts and sizes, as messages give them."""


def counted(count: int, one: str, many: str = "") -> str:
    """Such as "1,200 segments"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def size_in_words(megabytes: float) -> str:
    if megabytes >= 1000:
        return f"{megabytes / 1000:,.1f} GB"
    return f"{megabytes:.0f} MB" if megabytes >= 10 else f"{megabytes:.1f} MB"


def bytes_in_words(size: int) -> str:
    return size_in_words(size / 1e6)
