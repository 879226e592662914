"""kNN-MT (Khandelwal et al., 2021): learning from a translation memory during the search."""
