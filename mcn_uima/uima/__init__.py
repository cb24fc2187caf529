"""Reads mentions from UIMA documents, as XMI or as a CAS in memory, and writes concepts back."""
