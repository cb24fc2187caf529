"""The page on which people review a run's links. See docs/report.md."""
