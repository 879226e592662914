"""Model folders, the hub, importers, export and averaging."""
