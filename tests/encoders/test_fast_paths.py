"""Each fast path against the reference. The half-precision one is in test_softmax.py."""

import itertools
import os
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import build, random_concepts, run_command, words
from hypothesis import given
from hypothesis import strategies as st
from internals import linker_on

from mcn_uima import McnError, Mention, Normalizer, encoders
from mcn_uima.device import Device, prefetched
from mcn_uima.encoders import load_encoder
from mcn_uima.encoders.packing import pack_batches
from mcn_uima.encoders.tokens import Tokens
from mcn_uima.encoders.torch_encoder import TorchBert
from mcn_uima.linking import retrieval
from mcn_uima.model import embeddings
from mcn_uima.model.embeddings import EmbeddingMatrix, normalized
from mcn_uima.model.manifest import Manifest
from mcn_uima.search import cpu_search, torch_search
from mcn_uima.training import build as building

CPU = Device("cpu")
TEXTS = [*words(150, seed=5000), "a", "x" * 90, "[SEP] \xe9 \U0001f600", "Fever", "FEVER"]


@given(st.lists(st.integers(0, 40), min_size=1, max_size=60), st.integers(1, 300))
def test_packs_hold_each_text_once_and_whole(lengths, size):
    tokens = [[100 * text + step for step in range(n)] for text, n in enumerate(lengths)]
    found = {}
    for pack in pack_batches(Tokens.of(tokens), size):
        assert (pack.segments < len(pack.texts)).sum() == pack.lengths.sum()
        for place, (text, start, length) in enumerate(
            zip(pack.texts, pack.starts, pack.lengths, strict=True)
        ):
            row, first = divmod(start, pack.ids.shape[1])
            span = (row, slice(first, first + length))
            assert found.setdefault(text, own := pack.ids[span].tolist()) is own
            assert pack.positions[span].tolist() == list(range(length))
            assert set(pack.segments[span]) == {place}
    assert found == {text: own for text, own in enumerate(tokens) if own}


def test_next_to_nothing_is_padding():
    lengths = np.random.default_rng(0).geometric(0.25, 2_000).clip(max=30) + 2
    tokens = Tokens.of([[1] * n for n in lengths])
    slots = sum(pack.ids.size for pack in pack_batches(tokens, 1_024))
    assert slots < 1.03 * lengths.sum()


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_packed_berts_give_the_references_vectors(encoder, tmp_path, pooling):
    pytest.importorskip("onnxruntime")

    model = build(random_concepts(9), tmp_path / "m", encoder, pooling=pooling)
    spec = Manifest.read(model).encoder

    def encode(encoder, texts):
        vectors, truncated = encoder.encode(texts)
        return normalized(vectors), truncated

    expected, truncated = encode(load_encoder(model, spec, CPU, exact=True), TEXTS)
    for packed in (load_encoder(model, spec, CPU, exact=False), TorchBert(model, spec, CPU)):
        assert encode(packed, TEXTS) == (pytest.approx(expected, abs=5e-6), truncated)
        assert encode(packed, ["a"])[0] == pytest.approx(expected[[150]], abs=5e-6)
    assert sum(truncated) == 1


@pytest.mark.parametrize("most_names", [1, 9])
@pytest.mark.parametrize("top_k", [1, 40, 999])
def test_the_search_in_blocks_equals_the_reference(monkeypatch, most_names, top_k):
    monkeypatch.setattr(cpu_search, "_ROWS_AT_ONCE", 64)
    monkeypatch.setitem(torch_search._BLOCK, "cpu", (100, 7))
    draw = np.random.default_rng(0)
    owners = np.arange(700, dtype=np.int32).repeat(draw.integers(1, most_names + 1, 700))
    vectors, units = (normalized(draw.normal(size=(n, 8)).astype("f")) for n in (len(owners), 20))
    rows = EmbeddingMatrix(vectors, 700, owners if most_names > 1 else None)
    cosines = np.maximum.reduceat(vectors @ units.T, rows.starts[:-1]).T.astype(float)
    descending = np.sort(cosines)[:, ::-1]
    total = np.exp(cosines / 0.1).sum(axis=1)
    for nearest in (
        torch_search.TorchSearch(rows, CPU).nearest(units, top_k, 0.1),
        cpu_search.CpuSearch(rows).nearest(units, top_k, 0.1),
    ):
        listed = np.take_along_axis(cosines, nearest.concept_indices, axis=1)
        assert listed == pytest.approx(descending[:, :top_k], abs=3e-6)
        assert nearest.cosines == pytest.approx(listed, abs=3e-6)
        sums = np.exp(nearest.cosines / 0.1).sum(axis=1) + np.exp(nearest.log_rest)
        assert sums == pytest.approx(total, rel=1e-4)


def test_a_large_matrix_is_read_from_its_file_with_the_same_result(encoder, tmp_path, monkeypatch):
    model = build(random_concepts(90), tmp_path / "mapped", encoder)
    expected = Normalizer(model, device="cpu").link(TEXTS)
    monkeypatch.setattr(embeddings, "_MOST_MAPPED_BYTES", 0)
    model = build(random_concepts(90), tmp_path / "read", encoder)
    assert Normalizer(model, device="cpu").link(TEXTS) == expected


@pytest.fixture
def int8_model(encoder, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    from mcn_uima.encoders import onnx_bert

    if not onnx_bert._has_int8_products():
        # Such a processor is exact only with weights of seven bits.
        monkeypatch.setattr(onnx_bert, "_STEPS", 63)
        monkeypatch.setattr(onnx_bert, "_has_int8_products", lambda: True)
    monkeypatch.setattr(encoders, "FEWEST_DIMENSIONS", 32)
    return lambda **recipe: build(random_concepts(60), tmp_path / "m", encoder, **recipe)


def test_int8_is_near_the_reference(int8_model):
    model = int8_model()
    spec = Manifest.read(model).encoder
    assert spec.int8
    fast, exact = (load_encoder(model, spec, CPU, exact=e).encode(TEXTS) for e in (False, True))
    assert 1e-5 < abs(normalized(fast.vectors) - normalized(exact.vectors)).max() < 0.02


@pytest.mark.parametrize("int8", [False, True])
def test_on_a_cpu_a_vector_is_the_same_in_any_batch(int8_model, monkeypatch, int8):
    model = int8_model()
    encoder = load_encoder(model, replace(Manifest.read(model).encoder, int8=int8), CPU)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    vectors = encoder.encode(TEXTS).vectors
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for text, vector in zip(TEXTS, vectors, strict=True):
        assert (encoder.encode([text]).vectors[0] == vector).all()


@pytest.mark.parametrize(
    ("options", "is_quantized"), [((), True), (("--no-int8",), False), (("--no-evidence",), False)]
)
@pytest.mark.usefixtures("int8_model")
def test_build_encodes_in_int8_as_linking_will(encoder, tmp_path, options, is_quantized):
    (tmp_path / "v.tsv").write_text(
        "".join(f"C{n:07}\t{text}\n" for n, text in enumerate(words(9, seed=1)))
    )
    model = tmp_path / "m"
    run_command("build", tmp_path / "v.tsv", "--encoder", encoder, "-o", model, *options)
    reference = load_encoder(model, Manifest.read(model).encoder, CPU, exact=True)
    expected = normalized(reference.encode(words(9, seed=1)).vectors)
    change = abs(np.load(model / "rows/names.npy") - expected).max()
    assert change < 0.02
    assert (change > 1e-5) == is_quantized == Manifest.read(model).allows_int8


def test_reuse_keeps_the_choice_of_int8_and_cannot_undo_its_rounding(int8_model, tmp_path):
    def reuse(old, new, *options, status=0):
        arguments = ("--reuse", tmp_path / old, "-o", tmp_path / new, *options)
        return run_command("build", vocabulary, *arguments, status=status)

    (vocabulary := tmp_path / "v.tsv").write_text("C0000001\tfever\n")
    int8_model(int8=False)
    assert "float32 encoder, " in reuse("m", "kept").output
    assert "int8 encoder" in reuse("m", "fast", "--int8").output
    assert "int8 encoder" in reuse("fast", "still").output
    assert "(int8 needs a ranker)" in reuse("fast", "plain", "--no-evidence").output
    assert "without --reuse" in reuse("fast", "refused", "--no-int8", status=2).output


def test_a_large_build_says_how_long_it_takes_before_it_encodes(
    encoder, tmp_path, monkeypatch, caplog
):
    clock = itertools.count(step=3_600)  # the sample, of 4 names, takes an hour
    monkeypatch.setattr(building, "time", SimpleNamespace(perf_counter=clock.__next__))
    monkeypatch.setattr(building, "_FEWEST_NAMES_TIMED", 10)
    monkeypatch.setattr(building, "write_embeddings", lambda *_: 1 / 0)
    with caplog.at_level("INFO", "mcn_uima"), pytest.raises(ZeroDivisionError):
        build(random_concepts(4), tmp_path / "m", encoder)
    assert "Encoding all 10 names takes about 2.5 hours on cpu." in caplog.text


@pytest.mark.parametrize(("recipe", "is_quantized"), [({}, True), ({"evidence": False}, False)])
def test_only_a_model_with_a_reranker_links_in_int8(int8_model, recipe, is_quantized):
    model = int8_model(**recipe)
    fast, exact = (Normalizer(model, device="cpu", exact=e).link(TEXTS) for e in (False, True))
    changes = [abs(a.similarity - b.similarity) for a, b in zip(fast, exact, strict=True)]
    assert (max(changes) > 1e-5) == is_quantized


def test_an_encoder_that_int8_would_change_stays_in_float32(int8_model, monkeypatch):
    from mcn_uima.encoders import onnx_bert

    def coarsely(weights, name, quantize=onnx_bert._quantize):
        quantize(weights, name)
        weights[f"{name}_scale"] *= 30

    monkeypatch.setattr(onnx_bert, "_quantize", coarsely)
    model = int8_model(evidence=True)
    assert not Manifest.read(model).encoder.int8
    fast, exact = (Normalizer(model, device="cpu", exact=e).link(TEXTS) for e in (False, True))
    assert [a.similarity for a in fast] == pytest.approx([b.similarity for b in exact], abs=5e-6)


@pytest.mark.parametrize("half", [False, True])
def test_overlapping_steps_give_the_links_of_one_batch(model, monkeypatch, half):
    mentions, device = list(map(Mention, TEXTS)), Device("cpu", half=half)
    expected = linker_on(device, model).link(mentions, 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setitem(retrieval._TEXTS_AT_ONCE, half, 16)
    for link, other in zip(linker_on(device, model).link(mentions, 1), expected, strict=True):
        assert (link.concept, link.truncated) == (other.concept, other.truncated)
        assert link.similarity == pytest.approx(other.similarity, abs=2e-3 if half else 1e-5)


def test_a_prefetched_step_runs_while_the_last_result_is_used():
    started = [threading.Event() for _ in range(3)]

    def step(number):
        started[number].set()
        return 6 // (2 - number)

    results = prefetched(step, range(3))
    assert next(results) == 3
    assert started[1].wait(60)
    assert not started[2].is_set()
    assert next(results) == 6
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_batches_are_halved_until_they_fit(model, monkeypatch):
    """As if the memory held 100 tokens, and the scores of 10 mentions."""
    mentions, half = list(map(Mention, TEXTS)), Device("cpu", half=True)
    expected = linker_on(half, model).link(mentions, 1)
    linker = linker_on(half, model)
    encoder, search = linker.retriever._encoder, linker.retriever._search
    room = {"tokens": 100, "mentions": 10}

    def within(work, kind, size):
        def run(*arguments):
            if size(arguments[-1]) > room[kind]:
                raise torch.OutOfMemoryError
            return work(*arguments)

        return run

    monkeypatch.setattr(encoder, "_embed", within(encoder._embed, "tokens", lambda b: b.ids.size))
    block = torch_search._Block
    monkeypatch.setattr(block, "cosines", within(block.cosines, "mentions", len))
    scores = [link.similarity for link in linker.link(mentions, 1)]
    assert scores == pytest.approx([link.similarity for link in expected], abs=2e-3)
    assert (encoder._batch_size.size, search._batch_size.size) == (64, 8)
    room["mentions"] = 0
    with pytest.raises(McnError, match="memory is full"):
        linker.link([Mention("not in the cache")], 1)
    assert search._batch_size.size == 8


def test_a_model_is_built_without_onnx_runtime(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "FEWEST_DIMENSIONS", 32)
    for name in ("onnxruntime", "mcn_uima.encoders.onnx_bert"):
        monkeypatch.setitem(sys.modules, name, None)
    model = build(concepts := random_concepts(9), tmp_path / "m", encoder)
    [link] = linker_on(Device("cpu", half=True), model).link([Mention(concepts[3].name)], 1)
    assert link.concept == concepts[3]


def test_a_forked_process_links_and_ends(model):
    pytest.importorskip("onnxruntime")
    code = """
import os, sys, mcn_uima
normalizer = mcn_uima.Normalizer(sys.argv[1], device="cpu")
normalizer.link(["rash"])
if os.fork():
    sys.exit(os.wait()[1])
assert normalizer.link(["fever"])[0].concept
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", code, model], env=environment, check=True, timeout=120)


def test_a_bert_links_on_a_cpu_without_torch(model):
    pytest.importorskip("onnxruntime")
    code = "import sys, mcn_uima; mcn_uima.Normalizer(sys.argv[1], device='cpu').link(['x']); "
    code += "sys.exit('torch' in sys.modules or 'transformers' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, model], check=True)


@pytest.mark.parametrize(("rows", "warns"), [("names", True), ("concepts", False)])
def test_build_says_when_name_rows_are_too_many(
    encoder, tmp_path, monkeypatch, caplog, rows, warns
):
    monkeypatch.setattr(building, "MOST_NAME_ROWS", 9)
    build(random_concepts(4), tmp_path / "m", encoder, layout=rows)
    assert ("10 names are too many" in caplog.text and "--rows concepts" in caplog.text) == warns
