"""The model folder: reading and writing its files. See docs/reference/models.md."""
