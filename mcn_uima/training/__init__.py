"""Making models: building one from a vocabulary, fitting its reranker, and gradient training."""
