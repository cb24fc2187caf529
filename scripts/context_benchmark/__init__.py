"""The benchmark of the context step: ambiguous abbreviations, and false hits."""
