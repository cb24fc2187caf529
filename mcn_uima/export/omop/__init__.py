"""From tables of mentions to OMOP CDM 5.4 NOTE_NLP. See docs/warehouse.md."""
