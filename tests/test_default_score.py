"""The score with evidence on, against the formulas of docs/method.md.

The expected values are computed here one pair at a time, in float64, with none of the product's
code. The vocabulary is small enough for every concept to be a candidate.
"""

import json
import math
import re
from functools import cache

import numpy as np
import pytest
import transformers
from helpers import build

from mcn_uima import Concept, Mention, Normalizer
from mcn_uima.linking import word_features

CONCEPTS = [
    Concept(id="A1", name="potassium", tuis=("T196",)),
    Concept(id="A2", name="potassium level", synonyms=("Potassium",), tuis=("T059",)),
    Concept(id="B1", name="diabetes type 1", synonyms=("juvenile diabetes",), tuis=("T047",)),
    Concept(id="B2", name="diabetes type 2", tuis=("T047",)),
    Concept(id="D1", name="cold", synonyms=("head cold", "coryza"), tuis=("T047",)),
    Concept(id="D2", name="chill", synonyms=("cold",)),
    Concept(id="E1", name="hematuria", synonyms=("blood in urine",), tuis=("T047",)),
]
LABELS = {("cold", "D2"): 2, ("red pee", "E1"): 3, ("sugar", "B2"): 1, ("see above", None): 2}
"""In how many documents each text has each label."""
SUITED = {"LabMention": "T059", "MedicationMention": "T196", "DiseaseDisorderMention": "T047"}
EQUIVALENT = {"haematuria": "hematuria", "colds": "cold"}
TEXTS = ["potassium", "cold", "diabetes type 3", "red pee", "see below", "urine", *EQUIVALENT]


@cache
def embedder(folder):
    network = transformers.AutoModel.from_pretrained(folder).double().eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @cache
    def embed(text):
        states = network(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach()
        return unit(states.mean(0).numpy())

    return embed


def unit(vector):
    return vector / np.linalg.norm(vector)


def spelling(*texts):
    a, b = ({f" {text.lower()} "[i : i + 2] for i in range(len(text) + 1)} for text in texts)
    same_numbers = len({tuple(re.findall(r"\d+", text)) for text in texts}) == 1
    return len(a & b) / math.sqrt(len(a) * len(b)) * (1 if same_numbers else 0.8)


def words(text):
    return set(EQUIVALENT.get(text, text).lower().split()) - {"in", "type"}


def share_matched(text, other):
    def weight(word):
        uses = sum(any(word in words(name) for name in concept.names) for concept in CONCEPTS)
        return math.log(1 + len(CONCEPTS) / (1 + uses * (not word.isdigit())))

    return sum(map(weight, words(text) & words(other))) / sum(map(weight, words(text)))


def expected_scores(embed, weights, labels, text, mention_class):
    """By concept id. None stands for the mentions that were labelled CUI-less."""
    names = {concept.id: concept.names for concept in CONCEPTS} | ({None: ()} if labels else {})
    tuis = {concept.id: concept.tuis for concept in CONCEPTS}
    terms, votes, counts, nearest, texts = {}, {}, {}, {}, {}
    for id_ in names:
        texts[id_] = [*names[id_], *(labelled for labelled, label in labels if label == id_)]
        nearest[id_] = max(texts[id_], key=lambda other: spelling(text, other))
        cosine = max(embed(text) @ embed(other) for other in texts[id_])
        terms[id_] = {
            "name": cosine,
            "row": embed(text) @ unit(sum(map(embed, texts[id_]))) if id_ else cosine,
            "spelling": spelling(text, nearest[id_]),
        }
        votes[id_] = labels.get((text, id_), 0) + 0.5 * (text in map(str.lower, names[id_]))
        counts[id_] = sum(count for (_, label), count in labels.items() if label == id_)
    for term in terms.values():
        twins = [
            t
            for t in terms.values()
            if t["spelling"] == term["spelling"] and abs(t["name"] - term["name"]) < 1e-3
        ]
        term.update({name: max(twin[name] for twin in twins) for name in ("name", "row")})
    equivalent = [id_ for id_ in names if words(text) == words(nearest[id_])]
    for id_, term in terms.items():
        if id_ in equivalent:
            term.update({name: max(value, 0.96) for name, value in term.items()})
        term["text_words"] = share_matched(text, nearest[id_])
        term["name_words"] = share_matched(nearest[id_], text)
    conflicting = [id_ for id_ in names if any(map(str.isdigit, words(nearest[id_]) - words(text)))]
    if mention_class in ("LabMention", "MedicationMention"):
        conflicting += [i for i in tuis if tuis[i] == ("T047",) and (text, i) not in labels]
    for id_ in conflicting:
        votes[id_] = labels.get((text, id_), 0)
    matching = [id_ for id_ in names if votes[id_] == max(votes.values()) > 0] or equivalent
    preferring = [id_ for id_ in matching if nearest[id_] in names[id_][:1]]

    best = max(term["name"] for term in terms.values())
    suited = [
        id_ for id_ in tuis if SUITED.get(mention_class) in tuis[id_] and id_ not in conflicting
    ]
    class_counts = any(terms[id_]["name"] > best - 0.1 for id_ in suited)
    most_votes, commonest = max(votes.values()), max(counts[id_] for id_ in tuis)
    scores = {}
    for id_, term in terms.items():
        cosine = term["name"]
        unsuited = class_counts and tuis.get(id_) and id_ not in suited
        unsuited = unsuited and (text, id_) not in labels
        term["exact"] = votes[id_] / most_votes if most_votes else cosine
        if most_votes and votes[id_] == most_votes:
            term["row"] = 1
        term["class"] = min(cosine, 0) if unsuited else cosine
        term["prior"] = 0 if unsuited else math.log1p(counts[id_]) / math.log1p(commonest or 1)
        is_outranked = any(len(texts[other]) >= len(texts[id_]) for other in preferring)
        term["preferred"] = (
            0 if id_ in matching and id_ not in preferring and is_outranked else cosine
        )
        score = cosine + sum(weights.get(name, 0) * (t - cosine) for name, t in term.items())
        scores[id_] = -1 if id_ in conflicting else score
    return scores


@pytest.fixture(scope="module")
def built(encoder, tmp_path_factory):
    return build(CONCEPTS, tmp_path_factory.mktemp("score") / "built", encoder)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("labels", [{}, LABELS], ids=["built", "fitted"])
def test_scores_and_probabilities_follow_the_formulas(
    cli, encoder, built, tmp_path, monkeypatch, labels, exact
):
    monkeypatch.setattr(word_features, "_COMPARED", len(CONCEPTS) + 1)
    model = built
    if labels:
        rows = (f"n{n},{t},{i or 'CUI-less'}\n" for (t, i), k in labels.items() for n in range(k))
        (tmp_path / "train.csv").write_text("document,mention,id\n" + "".join(rows))
        (tmp_path / "dev.csv").write_text("mention,id\nhematuria,E1\n")
        options = ["--dev", tmp_path / "dev.csv", "--model", built, "--fit-only"]
        cli("train", tmp_path / "train.csv", "-o", model := tmp_path / "fitted", *options)
    manifest = json.loads((model / "manifest.json").read_text())
    assert all(
        manifest["weights"][name]
        for name in ("row", "spelling", "exact", "class", "preferred", "text_words", "name_words")
    )
    temperature = manifest["calibrated_temperature"] or manifest["temperature"]
    mentions = [Mention(text, name) for text in TEXTS for name in (None, *SUITED)]

    links = Normalizer(model, device="cpu", exact=exact).link(mentions, top_k=len(CONCEPTS))

    for mention, link in zip(mentions, links, strict=True):
        arguments = (manifest["weights"], labels, mention.text, mention.mention_class)
        scores = expected_scores(embedder(encoder), *arguments)
        labelled_cuiless = scores.pop(None, -1)
        cuiless = max(manifest["cuiless_score"] or manifest["threshold"], labelled_cuiless)
        total = sum(math.exp(score / temperature) for score in (cuiless, *scores.values()))
        assert {c.concept.id: c.similarity for c in link.candidates} == pytest.approx(
            scores, abs=3e-6
        )
        best = max(scores.values())
        is_linked = best > max(manifest["threshold"], labelled_cuiless)
        answer = best if is_linked else cuiless
        assert link.probability == pytest.approx(math.exp(answer / temperature) / total, abs=1e-4)
        assert (link.concept and scores[link.concept.id]) == (
            pytest.approx(best) if is_linked else None
        )
