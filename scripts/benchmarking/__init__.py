"""The benchmark harness behind scripts/benchmark, which writes docs/benchmarks.md's tables."""
