"""Making models: building one from a vocabulary, fitting its ranker, and gradient training."""
