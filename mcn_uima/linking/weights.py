"""The ranker's features, each with the weight that a fit starts from. Weights are in log-odds.

A fit moves a weight only as far as its examples ask, so a model with few examples keeps these.
docs/benchmarks.md says how they were chosen, and docs/reference/ranker.md what each feature is.
"""

MATCH = {
    "cuiless": -5.0,
    "squared_distance": -0.8,
    "log_distance": -0.5,
    "unshared_distance": -2.0,
    "reworded_distance": -0.4,
    "centre": -0.4,
    "crowding": -2.0,
    "subtype": -5.0,
    "respelt": -0.3,
    "short_text": -1.7,
    "short_name": -5.0,
    "look_alike": -4.0,
    "coordination": -4.5,
    "less_specific": -2.0,
    "text_words": -2.5,
    "name_words": -1.5,
    "rare_name_word": -1.5,
    "name_qualifier": -0.5,
    "broader": -0.8,
    "other_head": -4.0,
    "narrower": -4.5,
    "exchange": -0.5,
    "hidden_exchange": -4.5,
    "contrast": -1.0,
    "added_code": -3.0,
}
"""How well a mention matches a concept. The vocabulary's own names teach these."""

CHOICE = {
    "cuiless_name": -4.2,
    "cuiless_short_form": 3.0,
    "inexact": -3.0,
    "other_case": -0.7,
    "mixed_case": -4.5,
    "producers_sense": -0.7,
    "synonym": -2.0,
    "qualified_names": -5.0,
    "names": 0.5,
    "unlisted": -5.5,
    "class": -6.0,
    "other_class": -1.0,
    "by_label": 0.0,
    "labelled_cuiless": 0.0,
}
"""Which of the concepts that match is meant. Only labels teach these."""

LABELS = {
    "prior": 0.3,
    "seen": 0.5,
    "votes": 2.5,
    "label_window": 1.6,
    "label_neighbours": 0.4,
    "word_label_context": 0.4,
}
"""What the labelled mentions say. Only labels teach these."""

CONTEXT = {
    "window": 1.4,
    "words": 0.45,
    "other_windows": 0.25,
    "long_form": 1.5,
    "condition": 2.0,
    "unit_or_title": -5.0,
    "note_window": 1.5,
    "note_neighbours": 0.7,
    "word_window": 0.5,
    "frequency": 0.2,
}
"""The words around the mention. Notes teach those for short forms, and labels teach all."""

START = MATCH | CHOICE | LABELS | CONTEXT
