"""The experiments behind docs/benchmarks.md. Run them with scripts/reproduce."""
