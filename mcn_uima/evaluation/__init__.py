"""Evaluation: a model's answers against gold labels, and one run's concepts against another's."""
