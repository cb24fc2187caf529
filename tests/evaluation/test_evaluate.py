import csv
import json
import random

import pytest
from helpers import COUGH, FEVER, INFARCT, OLD_INFARCT, UNKNOWN, golds, write

from mcn_uima.evaluation.answers import Answer, best_threshold, calibration_error, metrics, sweep
from mcn_uima.evaluation.scorer import Score

# The tiny model links its exact names and nothing else.
GOLD = f"""mention,id
pyrexia,{FEVER}
heart attack,{OLD_INFARCT}
cough,{INFARCT}
=feverfew(),{FEVER}
parking,CUI-less
blistering,CUI-less
fever,{COUGH}|{FEVER}
zzz,{UNKNOWN}
unread,
"""


@pytest.fixture
def evaluate(cli, model, tmp_path):
    write(tmp_path, {"gold.csv": GOLD})
    return lambda *options, status=0: cli(
        "evaluate", tmp_path / "gold.csv", "--model", model, *options, status=status
    )


def test_every_labelled_mention_counts_once(evaluate):
    result = evaluate("--json")
    scores = json.loads(result.stdout)
    low, high = scores.pop("interval")
    assert low < 3 / 8 < high
    assert scores.pop("lenient")["mentions"] == 6
    assert 0 < scores.pop("calibration_error") < 1
    assert scores == {
        "mentions": 8,
        "threshold": 0.99,
        "accuracy": 3 / 8,
        "top5_accuracy": 5 / 8,
        "links": {"mentions": 5, "accuracy": 2 / 5},
        "broader_links": 0,
        "narrower_links": 0,
        "seen": {"mentions": 0, "accuracy": None},
        "unseen": {"mentions": 4, "accuracy": 2 / 4},
        "cuiless": {"mentions": 2, "accuracy": 1 / 2},
        "unknown_id": 1,
        "several_ids": 1,
        "cuiless_precision": 1 / 3,
        "cuiless_recall": 1 / 2,
        "by_class": {"none": {"mentions": 8, "accuracy": 3 / 8}},
        "unlabelled": 1,
        "not_covered": 0,
    }
    assert f"whose id the vocabulary lacks (1 id, such as {UNKNOWN})" in result.stderr
    assert "Strict accuracy:    37.5% (95% interval: 13.7% to 69.4%)" in evaluate().stdout


def test_options_change_what_is_cuiless_and_the_threshold(evaluate):
    options = ["--json", "--unlabelled", "cuiless", "--unknown-ids", "cuiless", "--threshold", 1]
    scores = json.loads(evaluate(*options).stdout)
    assert (scores["mentions"], scores["accuracy"], scores["cuiless_recall"]) == (9, 4 / 9, 1)
    assert scores["links"] == {"mentions": 0, "accuracy": None}


@pytest.mark.parametrize(("name", "dialect"), [("misses.csv", "excel"), ("m.TSV", "excel-tab")])
def test_the_misses_are_listed_with_candidates_and_no_formula(evaluate, tmp_path, name, dialect):
    assert "holds the mentions' text" in evaluate("--errors", tmp_path / name).stderr
    rows = list(csv.DictReader((tmp_path / name).read_text().splitlines(), dialect=dialect))
    assert [(row["place"], row["mention"], row["answer"]) for row in rows] == [
        ("line 4", "cough", COUGH),
        ("line 5", "'=feverfew()", "CUI-less"),
        ("line 7", "blistering", "C565588"),
        ("line 8", "fever", FEVER),
        ("line 9", "zzz", "CUI-less"),
    ]
    causes = [row["cause"] for row in rows if row["answer"] != "CUI-less"]
    assert causes == ["other_concept", "linked_cuiless", "several_ids"]
    assert (rows[0]["gold_id"], rows[0]["name_1"], rows[0]["similarity_1"]) == (
        INFARCT,
        "Cough",
        "1.0",
    )
    assert len({rows[0][f"id_{rank}"] for rank in range(1, 6)}) == 5


def test_the_plot_is_drawn_and_no_file_is_overwritten_unasked(evaluate, tmp_path):
    evaluate("--plot", tmp_path / "curve.PNG", "--threshold", 0.925)
    assert (tmp_path / "curve.PNG").read_bytes().startswith(b"\x89PNG")
    assert "Pass --force" in evaluate("--plot", tmp_path / "curve.PNG", status=1).stderr
    evaluate("--plot", tmp_path / "curve.doc", status=2)
    evaluate("--errors", tmp_path / "gold.csv", "--force", status=1)
    assert (tmp_path / "gold.csv").read_text() == GOLD


def answers(*rows):
    """Each row is the gold position, the best concept's, and its cosine."""
    each = golds(*(("text", gold) for gold, _, _ in rows))
    return [Answer(gold, [row[1]], [row[2]]) for gold, row in zip(each, rows, strict=True)]


def test_seen_is_by_the_gold_concept():
    scores = metrics(
        answers((1, 1, 0.9), (1, 2, 0.9), (2, 2, 0.9), (3, 1, 0.9), (3, 1, 0.9)), 0.5, {1}
    )
    assert (scores["seen"]["accuracy"], scores["unseen"]["accuracy"]) == (1 / 2, 1 / 3)


def test_lenient_takes_any_gold_id_and_a_tie_whatever_the_threshold():
    several, tied, beaten, cuiless = golds(("a", 1, 2), ("b", 1), ("c", 1), ("d", None))
    each = [
        Answer(several, [2, 0], [0.3, 0.1]),
        Answer(tied, [0, 1], [0.9, 0.9]),
        Answer(beaten, [0, 1], [0.9, 0.8]),
        Answer(cuiless, [0, 1], [0.1, 0.1]),
    ]
    scores = metrics(each, 0.5, ())
    assert (scores["lenient"]["mentions"], scores["lenient"]["accuracy"]) == (3, 2 / 3)
    assert (scores["accuracy"], scores["top5_accuracy"]) == (1 / 4, 3 / 4)


def test_the_threshold_moves_only_as_far_as_dev_shows():
    dev = answers((1, 1, 0.885), (None, 1, 0.745), (2, 1, 0.95))
    assert best_threshold(dev, near=0.65)[:2] == (0.75, 2 / 3)
    assert best_threshold(dev, near=0.8).threshold == 0.8
    assert best_threshold(dev, near=0.99).threshold == 0.88


def test_the_curve_agrees_with_the_scores_at_every_threshold():
    draw = random.Random(0)
    rows = [
        (draw.choice([1, 2, None]), draw.choice([1, 2]), draw.randint(0, 20) / 20)
        for _ in range(40)
    ]
    for point in sweep(answers(*rows)):
        scores = metrics(answers(*rows), point.threshold, ())
        assert point[1:] == (
            scores["accuracy"],
            scores["links"]["mentions"] / 40,
            scores["links"]["accuracy"],
        )


def test_the_interval_is_wilsons_for_independent_mentions():
    rights = [True] * 81 + [False] * 182
    assert Score.of((right, None) for right in rights).interval == pytest.approx(
        (0.2553, 0.3662), abs=1e-4
    )


@pytest.mark.parametrize("documents", [5, 50])
def test_the_interval_holds_the_truth_although_documents_repeat_their_mentions(documents):
    draw, held = random.Random(0), 0
    for _ in range(400):
        mentions = [
            (draw.random() < 0.7, f"note {n}", draw.randint(1, 12)) for n in range(documents)
        ]
        repeated = [(right, name) for right, name, times in mentions for _ in range(times)]
        low, high = Score.of(repeated).interval
        held += low <= 0.7 <= high
    assert 0.92 <= held / 400 < 1


def test_calibration_error_is_the_mean_gap_within_bins():
    assert calibration_error([True, False, True, True], [0.95, 0.95, 0.25, 1.0]) == pytest.approx(
        (0.9 + 0.75) / 4
    )
