"""The scores, against the paper's formula computed directly in float64."""

import numpy as np
import pytest
import torch
import transformers
from helpers import build, random_concepts, words
from internals import linker_on

from mcn_uima import Concept, Mention, Normalizer
from mcn_uima.device import Device, choose_device
from mcn_uima.model.embeddings import EmbeddingMatrix
from mcn_uima.search import cpu_search, torch_search

CPU = choose_device("cpu")


@pytest.fixture(params=["reference", "fast"])
def exact(request):
    if request.param == "fast":
        pytest.importorskip("onnxruntime")
    return request.param == "reference"


@pytest.fixture
def rank(exact):
    """The concepts nearest to a vector, best first."""

    def run(rows, vector, top_k):
        matrix, units = EmbeddingMatrix(rows, len(rows)), np.array([vector], np.float32)
        if exact:
            search, units = torch_search.TorchSearch(matrix, CPU), torch.tensor(units)
        else:
            search = cpu_search.CpuSearch(matrix)
        return search.nearest(units, top_k, None).concept_indices[0].tolist()

    return run


def direct_cosines(encoder, concepts, texts, layout, pooling):
    network = transformers.AutoModel.from_pretrained(encoder).double().eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)

    def f(text):
        states = network(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach()
        return (states[0] if pooling == "cls" else states.mean(0)).numpy()

    def cos(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    rows = [[f(name) for name in concept.names] for concept in concepts]
    if layout == "concepts":
        rows = [[np.mean(own, axis=0)] for own in rows]
    return np.array([[max(cos(w, m) for w in own) for own in rows] for m in map(f, texts)])


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("layout", ["names", "concepts"])
def test_probabilities_follow_the_paper(encoder, tmp_path, monkeypatch, layout, pooling, exact):
    monkeypatch.setitem(torch_search._BLOCK, "cpu", (7, 5))
    concepts, texts, tau = random_concepts(60), words(24, seed=1000), 0.05
    cosines = direct_cosines(encoder, concepts, texts, layout, pooling)
    s0 = float(np.median(cosines.max(axis=1)))
    weights = np.exp(np.c_[np.full(len(texts), s0), cosines] / tau)
    expected = weights / weights.sum(axis=1, keepdims=True)

    recipe = {"layout": layout, "pooling": pooling, "temperature": tau, "threshold": s0}
    model = build(concepts, tmp_path / "model", encoder, evidence=False, **recipe)
    links = Normalizer(model, device="cpu", exact=exact).link(texts, top_k=10)

    assert sum(link.concept is None for link in links) == len(texts) / 2
    for link, s, p in zip(links, cosines, expected, strict=True):
        best = np.array([concepts.index(c.concept) for c in link.candidates])
        assert len(set(best)) == 10
        assert s[best] == pytest.approx(np.sort(s)[::-1][:10], abs=torch_search.TIE_MARGIN)
        assert [c.similarity for c in link.candidates] == pytest.approx(s[best], abs=2e-6)
        assert [c.probability for c in link.candidates] == pytest.approx(p[best + 1], rel=1e-4)
        assert link.concept == [None, *concepts][p.argmax()]
        assert link.probability == pytest.approx(p.max(), rel=1e-4)


def test_threshold_overrides_the_models(model, exact):
    [own] = Normalizer(model, exact=exact).link(["fever dream"])
    [lowered] = Normalizer(model, threshold=0, exact=exact).link(["fever dream"])
    assert own.concept is None
    assert lowered.concept == own.candidates[0].concept
    assert lowered.probability > own.candidates[0].probability


def test_a_cosine_must_exceed_the_threshold(model, exact):
    assert Normalizer(model, threshold=1, exact=exact).link(["fever"])[0].concept is None


def test_a_tiny_temperature_does_not_overflow(encoder, tmp_path, exact):
    concepts = random_concepts(90)
    model = build(concepts, tmp_path / "model", encoder, evidence=False, temperature=1e-4)
    [link] = Normalizer(model, device="cpu", exact=exact).link([concepts[3].name])
    assert (link.concept, link.probability) == (concepts[3], pytest.approx(1, abs=1e-2))


def test_concepts_that_share_a_name_rank_by_id(encoder, tmp_path, monkeypatch, exact):
    monkeypatch.setitem(torch_search._BLOCK, "cpu", (7, 5))
    concepts = random_concepts(60)
    for i in range(3, 60, 4):
        concepts[i] = Concept(id=concepts[i].id, name=f"name {i}", synonyms=("cold",))
    model = build(concepts, tmp_path / "model", encoder, evidence=False)
    for link in Normalizer(model, device="cpu", exact=exact).link(["cold", "COLD"], top_k=3):
        assert [c.concept.id for c in link.candidates] == ["C0000003", "C0000007", "C0000011"]
        assert len({c.probability for c in link.candidates}) == 1


def test_rounding_does_not_break_a_tie(rank):
    rows = np.array([[0.5, 0], [0.9, 0], [0.9 + 3e-7, 0], [0.9 + 1e-4, 0]], np.float32)
    assert rank(rows, [1, 0], top_k=4) == [3, 1, 2, 0]


def test_the_batch_changes_nothing_beyond_the_tolerance(encoder, tmp_path, exact):
    model = build(random_concepts(60), tmp_path / "model", encoder, threshold=0.8)
    texts = words(80, seed=2000)
    together = Normalizer(model, device="cpu", exact=exact).link(texts)
    alone = Normalizer(model, device="cpu", exact=exact)
    for text, link in zip(texts, together, strict=True):
        [single] = alone.link([text])
        assert single.concept == link.concept
        assert single.probability == pytest.approx(link.probability, abs=CPU.tolerance)


@pytest.mark.parametrize("layout", ["names", "concepts"])
@pytest.mark.parametrize(
    "place",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
        ),
    ],
)
def test_half_precision_agrees_with_float32(encoder, tmp_path, place, layout):
    half = choose_device("cuda") if place == "cuda" else Device("cpu", half=True)
    concepts = random_concepts(200)
    built_here = build(concepts, tmp_path / "here", encoder, place, layout=layout, evidence=False)
    reference = build(concepts, tmp_path / "reference", encoder, layout=layout, evidence=False)
    mentions = [Mention(text) for text in words(100, seed=3000) + [c.name for c in concepts]]

    expected = linker_on(CPU, reference, exact=True).link(mentions, 2)
    actual = linker_on(half, built_here).link(mentions, 2)

    clear = 0
    for one, other in zip(expected, actual, strict=True):
        assert other.similarity == pytest.approx(one.similarity, abs=2e-3)
        scores = sorted([0.9, *(c.similarity for c in one.candidates)])
        if scores[-1] - scores[-2] > 4e-3:
            clear += 1
            assert other.concept == one.concept
            assert other.probability == pytest.approx(one.probability, abs=half.tolerance)
    assert clear > len(mentions) / 2
    weighing = build(concepts, tmp_path / "weighing", encoder, place, layout=layout)
    names = linker_on(half, weighing).link(mentions[100:], 2)
    assert all(m.text in link.concept.names for m, link in zip(mentions[100:], names, strict=True))
    weights = "encoder/model.safetensors"
    assert (built_here / weights).read_bytes() == (reference / weights).read_bytes()


@pytest.mark.parametrize("block", [7, 2_048])
def test_the_first_of_very_many_tied_concepts_wins(monkeypatch, block, rank):
    monkeypatch.setattr(cpu_search, "_ROWS_AT_ONCE", block)
    monkeypatch.setitem(torch_search._BLOCK, "cpu", (block, 5))
    rows = np.tile(np.eye(3, dtype=np.float32), (200, 1))
    for top_k in (1, 5, 100):
        assert rank(rows, [0, 1, 0], top_k) == list(range(1, 600, 3))[:top_k]
