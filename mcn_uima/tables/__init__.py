"""A row for each mention. See docs/tables.md."""
