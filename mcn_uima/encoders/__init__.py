"""Text encoders: transformers that turn texts into embeddings."""
