"""The benchmark of docs/benchmarks.md."""
