"""Views and controls that know nothing of pages."""
