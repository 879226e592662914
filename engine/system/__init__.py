"""Errors, progress, devices and threads."""

# Here and not in the installed metadata, which a clone lacks.
VERSION = "0.1.0"
