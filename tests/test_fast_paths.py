"""Each fast path against the reference. The half-precision one is in test_softmax.py."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import build, random_concepts, words
from hypothesis import given
from hypothesis import strategies as st

from mcn_uima import McnError, Mention, Normalizer
from mcn_uima.compute.device import Device
from mcn_uima.encoders import load_encoder
from mcn_uima.encoders.packing import pack_batches
from mcn_uima.encoders.torch_bert import TorchBert
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.model import embeddings, quantized_index
from mcn_uima.model.embeddings import EmbeddingMatrix, normalized
from mcn_uima.model.manifest import Manifest
from mcn_uima.search import cpu_search, torch_search
from mcn_uima.training import build as building

CPU = Device("cpu")
TEXTS = [*words(150, seed=5000), "a", "x" * 90, "[SEP] \xe9 \U0001f600", "Fever", "FEVER"]


@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=60), st.integers(1, 300), st.integers(1, 3)
)
def test_packs_hold_each_text_once_and_whole(lengths, size, shares):
    tokens = [[100 * text + step for step in range(n)] for text, n in enumerate(lengths)]
    found = {}
    for pack in pack_batches(tokens, size, shares):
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
    slots = sum(pack.ids.size for pack in pack_batches([[1] * n for n in lengths], 1_024))
    assert slots < 1.03 * lengths.sum()


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_packed_berts_give_the_references_vectors(encoder, tmp_path, pooling):
    pytest.importorskip("onnxruntime")

    model = build(random_concepts(9), tmp_path / "m", encoder, pooling=pooling)
    spec = Manifest.read(model).encoder

    def encode(encoder, texts):
        encoded = encoder.encode_for_search(texts)
        return np.asarray(encoded.embeddings)[encoded.rows], encoded.truncated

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
        torch_search.TorchSearch(rows, CPU).nearest(torch.from_numpy(units), top_k, 0.1),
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
def quantized(encoder, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr(quantized_index, "FEWEST_ROWS", 100)
    monkeypatch.setattr(cpu_search, "_ROWS_AT_ONCE", 128)
    concepts = random_concepts(900)
    for position in range(7, 900, 9):
        concepts[position] = replace(concepts[position], synonyms=("cold",))
    return lambda **recipe: build(concepts, tmp_path / "m", encoder, threshold=0.9, **recipe)


@pytest.mark.parametrize("recipe", [{}, {"weights": {}}, {"weights": {}, "layout": "concepts"}])
def test_a_quantized_index_finds_the_references_concept_and_scores_it_exactly(quantized, recipe):
    model = quantized(**recipe)
    assert Manifest.read(model).matrices["sketch"].dimensions == 32
    fast, exact = (
        Normalizer(model, device="cpu", exact=e).link([*TEXTS, "cold"]) for e in (False, True)
    )
    for one, other in zip(fast, exact, strict=True):
        assert one.candidates[0].concept == other.candidates[0].concept
        assert one.similarity == pytest.approx(other.similarity, abs=5e-6)
        assert one.probability == pytest.approx(other.probability, abs=0.02)


def test_neither_batch_nor_threads_nor_top_k_change_a_quantized_search(quantized, monkeypatch):
    model = quantized(weights={})
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    together = Normalizer(model, device="cpu").link(TEXTS)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = Normalizer(model, device="cpu")
    for text, link in zip(TEXTS, together, strict=True):
        [single] = alone.link([text], top_k=9)
        assert [c.concept for c in single.candidates[:5]] == [c.concept for c in link.candidates]
        assert single.probability == pytest.approx(link.probability, abs=1e-3)


def test_training_writes_the_quantized_index_of_its_new_embeddings(quantized, cli, tmp_path):
    (tmp_path / "gold.csv").write_text("text,id\nchilly,C0000007\nwarm,C0000001\n")
    cli(
        "train",
        tmp_path / "gold.csv",
        "--model",
        quantized(),
        "-o",
        tmp_path / "new",
        "--epochs",
        "1",
    )
    assert Manifest.read(tmp_path / "new").matrices["sketch"].rows == 900
    fast, exact = (
        Normalizer(tmp_path / "new", device="cpu", exact=e).link(TEXTS[:20]) for e in (False, True)
    )
    assert [link.candidates[0].concept for link in fast] == [
        link.candidates[0].concept for link in exact
    ]


def test_batches_are_halved_until_they_fit(model, monkeypatch):
    """As if the memory held 100 tokens, and the scores of 10 mentions."""
    mentions, half = list(map(Mention, TEXTS)), Device("cpu", half=True)
    expected = Linker(Model(model), half).link(mentions, 1)
    linker = Linker(Model(model), half)
    encoder, search = linker._generator._encoder, linker._generator._search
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
