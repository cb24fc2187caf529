"""Limits, and what must never leave a run: a connection, or a note's text."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import FEVER, cuis_of, files, mention, note, put, sofa, view, xmi

from mcn_uima.pipeline import batch


def test_a_document_past_the_limit_fails_alone(annotate):
    large = note("fever") + b" " * 2**20
    put({"in/a.xmi": large, "in/b.xmi.gz": gzip.compress(large), "in/c.xmi": note("fever")})
    put({"in/sparse.xmi": b""})
    os.truncate("in/sparse.xmi", 2**38)
    assert annotate("in -o out --max-document-mib 1", status=3).stderr.count("more than 1 MiB") == 3
    assert "sparse.xmi: has more than 256 MiB" in annotate("in -o out", status=3).stderr
    assert len(files(Path("out"))) == 3


def test_a_mention_past_the_limit_is_left_alone(annotate):
    mentions = [mention(10, 0, 2_000), mention(11, 0, 2_001)]
    put({"in/a.xmi": xmi(*mentions, sofa("fever".ljust(3_000)), view("10 11"))})
    assert "mention 11 has 2,001 characters. The limit is 2,000." in annotate("in -o out").stderr
    assert [cuis_of(Path("out/a.xmi").read_bytes(), id_) for id_ in (10, 11)] == [[FEVER], []]


@pytest.mark.parametrize("options", [[], ["--exact"]])
def test_no_process_of_a_run_opens_a_connection(model, scratch, missing, options):
    """By its system calls, since compiled libraries, such as ONNX Runtime, have their own."""
    if not shutil.which("strace"):
        missing("needs strace")
    put({f"in/{n}.xmi": note("fever") for n in range(batch.BATCH_DOCUMENTS + 1)})
    Path("home").mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path("home").absolute())}
    command = ["strace", "-f", "--seccomp-bpf", "-o", "calls", "-e", "trace=execve,%network"]
    command += [sys.executable, "-m", "mcn_uima", "annotate", "in", "-o", "out", "--model", model]
    subprocess.run(
        [*command, "--workers=2", "--table=t.parquet", *options], env=environment, check=True
    )
    calls = Path("calls").read_text().splitlines()
    assert sum("mcn_uima.runs.workers" in call for call in calls) == 2
    assert not [call for call in calls if "AF_INET" in call and re.search("connect|send", call)]
    # Its telemetry sends later, but writes an identifier there at once.
    assert not list(Path("home").rglob("*"))


def test_no_note_text_reaches_a_message_or_the_summary(annotate):
    valid = note("Secret " * 9)
    documents = [valid[:end] for end in range(valid.index(b"Secret"), len(valid), 9)]
    faults = [
        b"&Secret;",
        b"<Secret",
        b"\xffSecret",
        b"&#1;Secret",
        b'" Secret="',
        b'"/><Secret x="',
    ]
    documents += [valid.replace(b"Secret", fault, 1) for fault in faults]
    documents += [b"Secret note", b"<Secret/>", b"<!DOCTYPE Secret><x/>", valid]
    documents += [
        xmi(mention(10, *span), sofa("Secret")) for span in [(0, 9), ("Secret", 1), (4, 2)]
    ]
    put({f"in/{number}.xmi": data for number, data in enumerate(documents)})
    put({"in/plain.xmi.gz": b"Secret"})
    result = annotate("in -o out --summary s.json --table t.csv", status=3)
    assert len(result.stderr.splitlines()) > 20
    assert (
        "secret"
        not in (result.output + Path("s.json").read_text() + Path("t.csv").read_text()).lower()
    )


@pytest.mark.parametrize("stage", ["reading", "writing"])
def test_an_unforeseen_error_fails_one_document_and_is_not_quoted(annotate, monkeypatch, stage):
    results, parse = batch.Result, batch.parse_document

    def reading(data, config):
        return parse(int(data) if b"Secret" in data else data, config)

    def writing(id_, mention, *others):
        return int(mention.text) if "Secret" in mention.text else results(id_, mention, *others)

    monkeypatch.setattr(
        *((batch, "parse_document", reading) if stage == "reading" else (batch, "Result", writing))
    )
    put({"in/a.xmi": note("Secret"), "in/b.xmi": note("fever")})
    result = annotate("in -o out", status=3)
    assert "in/a.xmi: could not be processed: ValueError at " in result.stderr
    assert "Secret" not in result.output
    assert list(files(Path("out"))) == ["b.xmi"]


@pytest.mark.parametrize("nodes", ["<a/>" * 3, '<a b="" c=""/>', "<!----><?a?><!---->"])
def test_a_document_with_too_many_elements_fails_alone(annotate, monkeypatch, nodes):
    monkeypatch.setenv("MCN_UIMA_MAX_ELEMENTS", "1000")
    put({"in/a.xmi.gz": gzip.compress(xmi(nodes * 400)), "in/b.xmi": xmi(nodes * 300)})
    assert "a.xmi.gz: has more than 1,000 elements" in annotate("in -o out", status=3).stderr
    assert list(files(Path("out"))) == ["b.xmi"]


@pytest.mark.parametrize(
    ("elements", "cause"),
    [(6_000_000, "has more than 5,000,000 elements"), (4_000_000, "memory ran out")],
)
def test_with_little_memory_the_cause_is_the_limit_or_the_memory(elements, cause):
    script = f"""if True:
        import resource
        from mcn_uima.uima.xml import parse
        data = b"<r>" + b"<a/>" * {elements} + b"</r>"
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**26,) * 2)
        parse(data)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert cause in done.stderr.splitlines()[-1]


def test_documents_that_unzip_to_much_do_not_share_a_batch(annotate, monkeypatch):
    sizes, queries = [], batch.DocumentBatch._queries

    def count_documents(self):
        sizes.append(len(self._documents))
        return queries(self)

    monkeypatch.setattr(batch.DocumentBatch, "_queries", count_documents)
    packed = gzip.compress(note("fever") + b" " * batch.BATCH_BYTES)
    put({f"in/{n}.xmi.gz": packed for n in range(3)})
    annotate("in -o out --workers 1")
    assert max(sizes) == 1


def test_a_crash_in_making_a_query_fails_one_document_and_is_not_quoted(annotate, monkeypatch):
    make_query = batch.make_query

    def crash(model, mention, *others):
        return (
            int(mention.text) if "Secret" in mention.text else make_query(model, mention, *others)
        )

    monkeypatch.setattr(batch, "make_query", crash)
    put({"in/a.xmi": note("cough"), "in/b.xmi": note("Secret"), "in/c.xmi": note("fever")})
    result = annotate("in -o out --summary s.json", status=3)
    assert "in/b.xmi: could not be processed: ValueError at " in result.stderr
    assert "Secret" not in result.output + Path("s.json").read_text()
    assert sorted(files(Path("out"))) == ["a.xmi", "c.xmi"]
    assert cuis_of(Path("out/c.xmi").read_bytes()) == [FEVER]
