"""The linker: candidate generation, reranking and the answer for each mention."""
