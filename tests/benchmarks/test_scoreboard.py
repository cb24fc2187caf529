import csv
import gzip
import json
import shutil

from click.testing import CliRunner
from helpers import COUGH, FEVER, INFARCT, ROOT, write
from scoring.__main__ import main
from scoring.sets import prepare_set

from mcn_uima.corpora import read_mentions
from mcn_uima.corpora.reading import CorpusConfig


def abstract(pubmed_id, text, *labels):
    spans = ((text.index(words), words, cui) for words, cui in labels)
    rows = (f"{pubmed_id}\t{at}\t{at + len(w)}\t{w}\tT184\t{cui}\n" for at, w, cui in spans)
    return f"{pubmed_id}|t|{text}\n{pubmed_id}|a|None.\n{''.join(rows)}\n"


def medmentions(**parts):
    return {
        f"corpora/medmentions/{part}.pubtator.gz": gzip.compress("".join(abstracts).encode())
        for part, abstracts in parts.items()
    }


def test_the_dev_split_keeps_scored_strings_out_of_the_dictionary(tmp_path):
    dev = [abstract(n, f"A sign{n} is seen.", (f"sign{n}", f"C{n:07}")) for n in range(40)]
    write(tmp_path, medmentions(dev=dev))
    gold_set = prepare_set("medmentions-dev", tmp_path, tmp_path / "work")
    scored = {labelled.mention.text for labelled in gold_set.mentions()}
    known = {row["name"] for row in csv.DictReader(gold_set.vocabulary.read_text().splitlines())}
    assert {m.mention.text for m in read_mentions([gold_set.training], CorpusConfig())} == known
    assert 0 < len(scored) < len(known)
    assert sorted([*scored, *known]) == sorted(f"sign{n}" for n in range(40))


def test_no_case_report_is_in_both_e3c_sets(shared, tmp_path):
    test, dev = (
        {labelled.digest for labelled in prepare_set(name, shared, tmp_path).mentions()}
        for name in ("e3c", "e3c-dev")
    )
    assert (len(test), len(dev), len(test | dev)) == (28, 19, 47)


def test_the_scoreboard_runs_ctakes_once_and_rewrites_its_tables(missing, encoder, tmp_path):
    if not (shutil.which("mvn") and shutil.which("javac")):
        missing("needs Maven and a JDK, to run cTAKES")
    dev = abstract(1, "A fever and a cough.", ("fever", FEVER), ("cough", COUGH))
    labels = [("fever", FEVER), ("infarct", INFARCT)]
    test = abstract(2, "The patient has a fever, a cough and an infarct.", *labels)
    write(tmp_path, medmentions(dev=[dev], test=[test]))
    page = tmp_path / "page.md"
    shutil.copy(ROOT / "docs/benchmarks.md", page)
    arguments = [tmp_path, "--only", "medmentions", "--encoder", encoder, "--page", page]
    arguments += ["--work", tmp_path / "work"]

    def run():
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return (tmp_path / "work/medmentions/ctakes/2.txt.xmi").stat().st_mtime_ns

    assert run() == run()
    table = page.read_text().partition("<!-- table: scoreboard -->\n")[2].partition("\n\n")[0]
    assert [row.split(" | ")[1:3] for row in table.splitlines()[2:]] == [
        ["2 gold", "100.0 / 50.0 / 66.7"],
        ["3 all", "50.0 / 50.0 / 50.0"],
    ] * 2
    assert table.count("| MedMentions, fitted |") == 2
    result = json.loads((tmp_path / "work/medmentions/result.json").read_text())
    assert (result["linking"]["mentions"], result["linking"]["right"]) == (2, 1)
