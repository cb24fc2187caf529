"""Runs of `annotate` over many files, which can be resumed. See docs/guides/annotate.md."""
