"""The linker: candidates, their features and vetoes, the ranker, and the decision for a mention."""
