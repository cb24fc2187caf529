"""File handling: atomic writes, folder trees, gzip, and delimited tables."""
