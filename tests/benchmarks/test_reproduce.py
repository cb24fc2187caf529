"""The experiments' machinery, on invented data. Their results are in docs/benchmarks.md."""

import gzip
import json
import re
import shlex
from dataclasses import replace

import torch
from click.testing import CliRunner
from helpers import CONCEPTS, ROOT, golds, write
from reproduction import corpora, curve, encoders, layers, ncbi, training
from reproduction.__main__ import main
from reproduction.cosines import mean_cosines
from reproduction.opposites import LISTED
from reproduction.softmaxes import SoftmaxWithThreshold

from mcn_uima import Link
from mcn_uima.cli import main as mcn_uima

NAMES = {f"D{n}": letter * 3 for n, letter in enumerate("abcdefghijklmnopqrst")}


def invented():
    terms = "id\tname\n" + "".join(f"{id_}\t{name}\n" for id_, name in NAMES.items())
    files = {"medic-2012.tsv": terms, "askapatient.tsv": terms}
    files |= {"mesh-descriptors.tsv.gz": gzip.compress(terms.encode())}
    for n, name in enumerate((ncbi.TRAIN, ncbi.DEV, ncbi.TEST)):
        rows = f"{n}\t0\t3\tAAA\tDisease\tD0\n{n}\t4\t9\tbbb {n}\tDisease\tD1\n"
        files[f"ncbi/{name}"] = f"{n}|t|AAA bbb {n}\n{rows}"
        cdr = files[f"ncbi/{name}"] + rows.replace("Disease", "Chemical")
        files[corpora.DISEASES.files[n]] = cdr
    for part, cui in (("dev", "C0000002"), ("test", "C0000003")):
        abstract = f"1|t|AAA {part}\n1\t0\t3\tAAA\tT047\tC0000001\n1\t4\t7\t{part}\tT047\t{cui}\n"
        files[f"corpora/medmentions/{part}.pubtator.gz"] = gzip.compress(abstract.encode())
    for n, name in enumerate((layers.TRAIN, layers.DEV, layers.TEST)):
        files[name] = "".join(f"{id_}\t{name}\t{name} {n}\n" for id_, name in NAMES.items())
    return files


def test_reproduce_rewrites_every_table_and_plot_and_keeps_the_prose(
    encoder, tmp_path, monkeypatch
):
    monkeypatch.setattr(encoders, "OTHER_ENCODERS", {})
    monkeypatch.setattr(curve, "SIZES", (2, 3))
    monkeypatch.setattr(training, "RECIPE", replace(training.RECIPE, epochs=1))
    write(tmp_path / "data", invented())
    options = ["--encoder", encoder, "--work", tmp_path / "work", "--docs", tmp_path / "docs"]
    result = CliRunner().invoke(main, [str(tmp_path / "data"), *map(str, options)])
    assert result.exit_code == 0, result.output
    old, new = ((folder / "docs/benchmarks.md").read_text() for folder in (ROOT, tmp_path))
    assert re.sub(r"(?m)^\|.*\n", "", new) == re.sub(r"(?m)^\|.*\n", "", old)
    assert "| Exact name, in any letter case | 50.0 " in new
    assert all(new.count(f"| {title} |") == 1 for title in layers.LAYERS.values())
    assert {path.name for path in (tmp_path / "docs/images").glob("*.png")} == {
        "coverage.png",
        "cosines.png",
        "labels.png",
    }
    assert "| Nearest name | " in new
    assert "| CUI-less share | 0.0 | 0.0 | 50.0 |" in new
    [run] = tmp_path.glob(f"work/*/layer-trained-{layers.RATES[0]}.json")
    assert json.loads(run.read_text())["test"]["cuiless"]["mentions"] == 6


def test_the_queue_has_each_text_once_and_the_most_weighted_mentions_first():
    sure, tied = Link(concept=CONCEPTS[0], similarity=1, probability=1), (CONCEPTS[1],)
    links = {"sure": sure, "none": replace(sure, concept=None), "tie": replace(sure, tied=tied)}
    texts = ["sure"] * 9 + ["none"] * 3 + ["tie"]
    ordered = curve.in_queue_order(golds(*((t, 0) for t in texts)), [links[t] for t in texts])
    assert [gold.text for gold in ordered] == ["tie", "none", "sure"]


def test_a_name_is_turned_round_once_and_only_at_a_whole_word_or_a_prefix():
    names = ["Left upper lobe", "Cleft lip", "Hypokalemia", "Pain without fever"]
    expected = ["right upper lobe", "cleft lip", "hyperkalemia", "pain with fever"]
    assert list(map(LISTED.turned_round, names)) == expected


def test_cosines_are_of_the_gold_concept_and_the_ten_best_others():
    scores = torch.arange(12.0).repeat(2, 1)
    assert list(mean_cosines(scores, golds(("a", 11), ("b", None))).values()) == [11, 5.5, 11]


def test_a_softmax_with_a_threshold_learns_nothing_from_cuiless_mentions():
    layer = SoftmaxWithThreshold(torch.eye(3))
    assert layer.loss(torch.eye(3), torch.tensor([3, 3, 3])) == 0
    assert layer.loss(torch.eye(3), torch.tensor([0, 3, 3])) > 0


def test_the_commands_for_licensed_corpora_are_valid_usage(tmp_path, monkeypatch):
    page = (ROOT / "docs/benchmarks.md").read_text().replace("\\\n", "")
    commands = [shlex.split(line)[1:] for line in re.findall(r"(?m)^mcn-uima .*", page)]
    assert len(commands) == 6
    monkeypatch.chdir(tmp_path)
    for name, *arguments in commands:
        for folder in ("META", *(word for word in arguments if "/" in word)):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        mcn_uima.commands[name].make_context(name, arguments)
