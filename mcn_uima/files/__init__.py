"""File handling: atomic writes, permissions, locks, folder trees, gzip, and delimited tables."""
