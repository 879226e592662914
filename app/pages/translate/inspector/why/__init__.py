"""The Why tab: one question, and a view for each kind of answer."""
