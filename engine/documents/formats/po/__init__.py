"""gettext's PO catalogues."""
