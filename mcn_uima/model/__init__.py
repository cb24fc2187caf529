"""The model folder: reading and writing its files."""
