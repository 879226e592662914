"""The translation memory: matches beside the segment, and its entries."""
