"""The glossary's entries and files."""
