"""Runs of `annotate` over many files, which can be resumed."""
