"""A person's terms: entries, their files, and finding them in a text."""
