"""Nearest-neighbour search: from embeddings to the most similar concepts."""
