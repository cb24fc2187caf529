"""Outputs made from mention tables: OMOP's NOTE_NLP, and the review page."""
