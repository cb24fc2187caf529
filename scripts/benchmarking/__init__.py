"""The benchmark of docs/speed.md."""
