"""Reading mentions from UIMA documents and writing concepts back. Nothing here knows of tensors."""
