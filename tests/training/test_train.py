"""Training, as a user runs it."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
from helpers import COUGH, FEVER, INFARCT, UNKNOWN, files, manifest_of, note, write

from mcn_uima import Normalizer
from mcn_uima.training import gradient

# A site's own words, which are like none of the names.
WORDS = {"burning": FEVER, "hacking": COUGH, "stemi": INFARCT, "visitor": "CUI-less"}
FAST = ["--learning-rate", 0.005, "--batch-size", 16, "--device", "cpu"]


def phrases(count, seed):
    """Each word with a random tail, so that no two sets have a text in common."""
    draw = random.Random(seed)
    return [
        (f"{word} {seed}{''.join(draw.choices('abcdefghij', k=3))}", id_)
        for word, id_ in WORDS.items()
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def gold(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gold")
    for seed, (part, count) in enumerate({"train": 16, "dev": 5, "test": 10}.items()):
        notes = enumerate(phrases(count, seed))
        write(folder / part, {f"{n}.xmi": note(text, id_) for n, (text, id_) in notes})
    return folder


@pytest.fixture
def train(cli, gold, model, tmp_path):
    def run(*options, output="new", start=model, corpus=gold / "train", status=0):
        arguments = ["--model", start, "-o", tmp_path / output, *FAST, *options]
        return cli("train", corpus, *arguments, status=status)

    return run


@pytest.fixture
def evaluate(cli):
    return lambda corpus, model, *options: json.loads(
        cli("evaluate", corpus, "--model", model, "--json", *options).stdout
    )


@pytest.mark.parametrize("evidence", [False, True])
def test_training_on_xmi_raises_accuracy_on_mentions_that_it_did_not_see(
    train, evaluate, gold, model, tmp_path, evidence
):
    untouched = files(model)
    result = train("--dev", gold / "dev", *([] if evidence else ["--no-evidence"]))
    for threshold in (0, 0.65, 0.99):
        assert evaluate(gold / "test", model, "--threshold", threshold)["accuracy"] <= 0.5
    after = evaluate(gold / "test", tmp_path / "new")
    assert after["accuracy"] >= 0.9
    assert after["cuiless_recall"] >= 0.9
    assert (after["seen"]["mentions"], after["unseen"]["mentions"]) == (30, 0)
    assert files(model) == untouched
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new"]
    assert "whose text it may reveal" in result.stdout
    assert "Epoch 5: loss" in result.stderr
    assert "the encoder is unchanged" not in result.stderr
    assert not any(word in result.output for word in WORDS)
    holds_text = any(b"stemi" in data for data in files(tmp_path / "new").values())
    assert holds_text == ("Holds:       the text of" in result.stdout) == evidence


def test_dev_chooses_the_epoch_and_the_threshold_that_are_stored(train, evaluate, tmp_path):
    # The training labels contradict dev's, so an early epoch is the best.
    wrong, right = f"wobbly gait,{FEVER}\n" * 40, "wobbly gait,SITE:7\nparking,CUI-less\n"
    write(tmp_path, {"train.csv": wrong, "dev.csv": right})
    train("--dev", tmp_path / "dev.csv", "--no-evidence", corpus=tmp_path / "train.csv")
    manifest = manifest_of(tmp_path / "new")
    epochs, kept = manifest["training"]["epochs"], manifest["training"]["kept"]
    assert (
        epochs[kept]["accuracy"]
        == max(epoch["accuracy"] for epoch in epochs)
        > epochs[-1]["accuracy"]
    )
    assert (manifest["threshold"], manifest["threshold_fitted"]) == (
        epochs[kept]["threshold"],
        True,
    )
    assert evaluate(tmp_path / "dev.csv", tmp_path / "new")["accuracy"] == epochs[kept]["accuracy"]


def test_it_warns_if_every_epoch_is_worse_than_the_start(train, gold):
    result = train("--dev", gold / "dev", "--epochs", 1, "--learning-rate", 1)
    assert "the encoder is unchanged" in result.stderr
    assert "on 20 labelled mentions" in result.stdout


def test_a_threshold_chosen_without_cuiless_mentions_stays_in_doubt(train, cli, gold, tmp_path):
    write(tmp_path, {"dev.csv": f"burning up,{FEVER}\n"})
    for dev, doubted in ((tmp_path / "dev.csv", True), (gold / "dev", False)):
        train("--dev", dev, "--epochs", 1, "--force")
        messages = cli("link", "hot", "--model", tmp_path / "new").stderr
        assert ("dev mentions with no CUI-less one" in messages) == doubted


def test_without_dev_the_last_epoch_is_kept_with_the_papers_settings(cli, gold, model, tmp_path):
    cli("train", gold / "train", "--model", model, "-o", tmp_path / "new", "--no-evidence")
    manifest = manifest_of(tmp_path / "new")
    settings = manifest["training"]["settings"]
    assert (settings["learning_rate"], settings["batch_size"]) == (2e-5, 128)
    assert (manifest["threshold"], manifest["threshold_fitted"]) == (0.65, False)
    assert (manifest["training"]["kept"], manifest["temperature"], manifest["layout"]) == (
        5,
        0.03,
        "concepts",
    )


def test_with_a_ranker_names_are_searched_and_the_threshold_is_fitted(train, tmp_path):
    train("--epochs", 1)
    train("--epochs", 1, "--rows", "concepts", "--threshold", 0.6, output="told")
    new, told = (manifest_of(tmp_path / name) for name in ("new", "told"))
    assert (new["layout"], told["layout"]) == ("names", "concepts")
    assert new["matrices"].keys() == told["matrices"].keys() == {"names", "concepts"}
    assert new["threshold"] > 0.7 > told["threshold"] == 0.6
    assert new["held_out"] > 0
    [link] = Normalizer(tmp_path / "new").link(["hacking away"], explain=True)
    assert dict(link.candidates[0].evidence)["centre"] != 0


def test_sapberts_objective_moves_mentions_to_their_concepts_names(
    train, evaluate, gold, model, tmp_path
):
    train("--objective", "sapbert", "--no-evidence", "--epochs", 10, "--dev", gold / "dev")
    manifest = manifest_of(tmp_path / "new")
    assert (manifest["layout"], manifest["labels"], manifest["training"]["kept"]) == (
        "names",
        0,
        10,
    )
    before, after = (
        evaluate(gold / "test", folder, "--threshold", 0)["lenient"]["accuracy"]
        for folder in (model, tmp_path / "new")
    )
    assert before < 0.7 < 0.9 <= after


def test_name_rows_are_those_of_the_new_encoder(train, cli, model, tmp_path):
    train("--epochs", 1, "--max-tokens", 16, "--temperature", 0.05)
    manifest = manifest_of(tmp_path / "new")
    assert (manifest["encoder"]["max_tokens"], manifest["temperature"]) == (16, 0.05)
    write(tmp_path, {"terms.csv": f"id,name\n{COUGH},Cough\n"})
    cli(
        "build",
        tmp_path / "terms.csv",
        "-o",
        tmp_path / "one",
        "--encoder",
        tmp_path / "new/encoder",
    )
    old, new, fresh = (
        np.load(folder / "rows/names.npy")[0]
        for folder in (model, tmp_path / "new", tmp_path / "one")
    )
    assert new == pytest.approx(fresh, abs=1e-5)
    assert new != pytest.approx(old, abs=1e-2)


def test_a_trained_model_links_and_can_be_trained_again(train, tmp_path):
    train()
    train("--dev-share", 0.25, "--epochs", 1, start=tmp_path / "new", output="newer")
    manifest = manifest_of(tmp_path / "newer")
    assert (manifest["training"]["mentions"], manifest["dev"]["mentions"]) == (48, 16)
    [link] = Normalizer(tmp_path / "newer", threshold=0).link(["stemi 9abc"])
    assert link.concept.id == INFARCT


def test_the_seed_alone_decides_the_bytes(train, tmp_path):
    for output, seed in (("a", 1), ("b", 1), ("c", 2)):
        train("--epochs", 1, "--seed", seed, output=output)
    a, b, c = (files(tmp_path / name) for name in "abc")
    assert a == b
    assert a["rows/concepts.npy"] != c["rows/concepts.npy"]


@pytest.fixture
def interrupt(monkeypatch):
    """Save after every step, and stop before the given one. Returns the steps that are taken."""
    monkeypatch.setattr(gradient, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(gradient, "_BATCHES_IN_A_WINDOW", 2)
    real = gradient.Trainer._step

    def arm(stop):
        taken = []

        def step(self, *batch):
            if len(self.losses) == stop:
                raise KeyboardInterrupt
            taken.append(len(self.losses))
            return real(self, *batch)

        monkeypatch.setattr(gradient.Trainer, "_step", step)
        return taken

    return arm


@pytest.mark.parametrize("more", [[], ["--objective", "sapbert", "--max-names", 5, "--bfloat16"]])
def test_an_interrupted_training_continues_to_the_same_bytes(
    train, interrupt, gold, tmp_path, more
):
    options = ["--dev", gold / "dev", "--epochs", 2, *more]
    interrupt(None)
    train(*options, output="whole")
    for start, stop in ((0, 0), (0, 3), (3, 5), (5, 9)):
        taken = interrupt(stop)
        assert "The same command continues" in train(*options, status=1).stderr
        assert taken == list(range(start, stop))
        assert not (tmp_path / "new").exists()
    taken = interrupt(None)
    assert "Continuing an interrupted training after step 9" in train(*options).stderr
    assert taken == [9]
    assert files(tmp_path / "new") == files(tmp_path / "whole")


def test_other_settings_or_labels_do_not_continue_it(train, interrupt, gold):
    interrupt(2)
    train(status=1)
    for change in ({"corpus": gold / "test"}, {}):
        taken = interrupt(2)
        options = [] if change else ["--seed", 5]
        assert "Starting afresh" in train(*options, status=1, **change).stderr
        assert taken == [0, 1]


KILLED = """
import os, signal, sys, torch
from mcn_uima.cli import main
saves, real = [], torch.save
def save(state, file):
    real(state, file)
    saves.append(file)
    if len(saves) == 6:  # while it writes the state that follows epoch 2
        file.truncate(100)
        os.kill(os.getpid(), signal.SIGKILL)
torch.save = save
main(sys.argv[1:])
"""


def test_a_training_killed_while_it_saves_continues(train, gold, model, tmp_path):
    arguments = ["train", gold / "train", "--model", model, "-o", tmp_path / "new", *FAST]
    done = subprocess.run([sys.executable, "-c", KILLED, *map(str, arguments)], capture_output=True)
    assert done.returncode == -9, done.stderr.decode()
    assert "after step 5" in train().stderr
    train(output="whole")
    assert files(tmp_path / "new") == files(tmp_path / "whole")


def test_labels_that_cannot_be_trained_on_are_counted(train, tmp_path):
    rows = f"hot,{FEVER}\nodd,{UNKNOWN}\nill,{FEVER}|{COUGH}\ncar,CUI-less\n"
    write(tmp_path, {"gold.csv": rows, "none.csv": f"odd,{UNKNOWN}\ncar,CUI-less\n"})
    messages = train("--epochs", 1, corpus=tmp_path / "gold.csv").stderr
    assert f"1 mention whose id the vocabulary lacks (1 id, such as {UNKNOWN})" in messages
    assert "1 mention with several ids" in messages
    assert "2 mentions of 1 concept. CUI-less: 1." in messages
    refused = train(corpus=tmp_path / "none.csv", output="none", status=1)
    assert "No mention has one concept" in refused.stderr
    assert not list(tmp_path.glob("*none.*ed"))


def test_no_model_is_overwritten_unasked_and_the_start_never(train, gold, model):
    train("--epochs", 1)
    assert "Pass --force" in train(status=1).stderr
    train("--epochs", 1, "--force")
    for output in (model, model / "inside"):
        assert "starts from" in train("--force", output=output, status=1).stderr


@pytest.mark.parametrize(
    "options",
    [
        ["--epochs", 0],
        ["--learning-rate", "nan"],
        ["--mention-share", 1],
        ["--threshold", 2],
        ["--objective", "sapbert", "--freeze-rows"],
        ["--objective", "sapbert", "--rows", "concepts"],
        ["--dev", ".", "--dev-share", 0.1],
        ["--concept-feature", "cui"],
    ],
)
def test_impossible_settings_are_wrong_usage(train, options):
    assert "Error:" in train(*options, status=2).stderr


@pytest.mark.parametrize(
    ("rows", "has_dev"),
    [
        (
            ["a,fevered brow,CUI-less", f",burning,{FEVER}", f"b,hacking,{COUGH}", ",car,CUI-less"],
            True,
        ),
        (["a,fevered brow,CUI-less", f"a,burning,{FEVER}", f"a,hacking,{COUGH}"], False),
        ([",fevered brow,CUI-less", f",burning,{FEVER}"], False),
        ([",fevered brow,CUI-less"], False),
    ],
)
def test_a_few_corrections_are_enough_to_fit(cli, model, tmp_path, rows, has_dev):
    write(tmp_path, {"few.csv": "\n".join(["document,text,id", *rows, ""])})
    done = cli("train", tmp_path / "few.csv", "--model", model, "-o", tmp_path / "m", "--fit-only")
    _, texts, ids = zip(*(row.split(",") for row in rows), strict=True)
    links = Normalizer(tmp_path / "m").link(list(texts))
    assert [link.concept.id if link.concept else "CUI-less" for link in links] == list(ids)
    assert ("Fill in their `document` cells" in done.stderr) == has_dev
    manifest = manifest_of(tmp_path / "m")
    assert bool(manifest["dev"]) == has_dev
    assert has_dev or manifest["threshold"] == manifest_of(model)["threshold"] == 0.99


def test_the_review_pages_rows_for_a_whole_text_need_no_document(cli, model, tmp_path):
    rows = [f"burning,{FEVER},,", f"hacking,{COUGH},,", f"hot,{FEVER},a,note-{'0' * 16}:0-3"]
    write(tmp_path, {"day.csv": "\n".join(["text,id,document,occurrence_key", *rows, ""])})
    done = cli("train", tmp_path / "day.csv", "--model", model, "-o", tmp_path / "m", "--fit-only")
    assert "Held out for dev" in done.stderr
    assert "`document`" not in done.stderr
