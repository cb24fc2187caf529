"""The mention table, which has a row for each mention. See docs/reference/tables.md."""
