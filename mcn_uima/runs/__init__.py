"""Runs over many files, which survive interruption. See docs/runs.md."""
