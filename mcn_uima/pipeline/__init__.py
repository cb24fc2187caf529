"""The document pipeline: it links the mentions of documents, and writes the concepts into them."""
