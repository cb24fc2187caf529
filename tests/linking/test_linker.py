"""Batching, caching and the texts that reach the encoder."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from cachetools import LRUCache
from helpers import COUGH, FEVER, build, random_concepts, words

from mcn_uima import McnError, Mention, Normalizer
from mcn_uima.model.concepts import ConceptTable


@pytest.fixture
def watched(model):
    """A fresh normalizer on the reference, and the batches of token ids that its network gets."""
    normalizer, batches = Normalizer(model, device="cpu", exact=True), []
    normalizer._linker.retriever._encoder.network.register_forward_pre_hook(
        lambda _, __, inputs: batches.append(inputs["input_ids"]), with_kwargs=True
    )
    return normalizer, batches


def test_each_distinct_text_is_encoded_once_among_texts_of_its_length(watched):
    normalizer, batches = watched
    links = normalizer.link(
        ["fever", "pyrexia", "cough", " fever\n", Mention("fever", "LabMention")]
    )
    normalizer.link(["cough", "fever"])
    assert [link.concept.id for link in links] == [FEVER, FEVER, COUGH, FEVER, FEVER]
    assert [tuple(batch.shape) for batch in batches] == [(2, 7), (1, 9)]


def test_the_cache_forgets_the_least_recently_used(watched):
    normalizer, batches = watched
    linker = normalizer._linker
    linker._candidates._values, linker._rankings._values = LRUCache(2), LRUCache(1)
    for text in ["a", "bb", "a", "ccc", "a", "bb"]:
        normalizer.link([text], top_k=1)
    assert [batch.shape[1] - 2 for batch in batches] == [1, 2, 3, 2]


def test_the_cache_serves_any_class_document_and_top_k(watched):
    normalizer, batches = watched
    for top_k, mention in enumerate(["rash", Mention("rash", "LabMention", "a rash", 2, 6)], 1):
        assert len(normalizer.link([mention], top_k=top_k)[0].candidates) == top_k
    assert len(normalizer.link(["rash"], top_k=99, explain=True)[0].candidates) == 5
    assert len(batches) == 1


@pytest.mark.parametrize("options", [{}, {"evidence": False}], ids=["reranked", "cosine"])
def test_top_k_changes_only_what_is_shown(encoder, tmp_path, options):
    model = build(random_concepts(400), tmp_path / "m", encoder, threshold=0, **options)
    texts = words(200, seed=9000)
    short, *longer = (
        Normalizer(model, device="cpu").link(texts, top_k=k, explain=True) for k in (5, 50, 90)
    )
    for links, top_k in zip(longer, (50, 90), strict=True):
        for link, expected in zip(links, short, strict=True):
            assert replace(link, candidates=link.candidates[:5]) == expected
            assert len({candidate.concept for candidate in link.candidates}) == top_k
            scores = [candidate.similarity for candidate in link.candidates]
            assert scores == sorted(scores, reverse=True)
            assert sum(candidate.probability for candidate in link.candidates) < 1 + 1e-9
            last = link.candidates[-1]
            assert options or sum(dict(last.evidence).values()) == pytest.approx(last.similarity)


@pytest.mark.parametrize("offsets", [(1, None), (None, 1), (2, 1), (-1, 1), (0, 7)])
def test_offsets_must_be_inside_the_document(offsets):
    with pytest.raises(ValueError, match="offsets"):
        Mention("rash", None, "a rash", *offsets)


def test_long_texts_are_cut_at_32_tokens(normalizer):
    fits, cut = normalizer.link(["a" * 30, "a" * 31])
    assert (fits.truncated, cut.truncated) == (False, True)
    assert cut.similarity == pytest.approx(fits.similarity, abs=1e-6)


def test_special_tokens_in_a_text_are_text(watched):
    normalizer, batches = watched
    normalizer.link(["[SEP]"])
    assert batches[0].shape == (1, len("[SEP]") + 2)


def test_blank_texts_are_cuiless_at_any_threshold(model):
    links = Normalizer(model, threshold=-1).link(["", " \r\n", "\ufeff"])
    assert [(link.concept, link.candidates) for link in links] == [(None, ())] * 3


def test_no_texts_give_no_links(normalizer):
    assert normalizer.link([]) == []


def test_threads_can_share_a_normalizer(normalizer):
    with ThreadPoolExecutor(4) as pool:
        links = pool.map(lambda n: normalizer.link(["x" * n, "fever"])[1], range(1, 40))
    assert {link.concept.id for link in links} == {FEVER}


def test_threads_get_their_own_rows_from_the_concept_table(encoder, tmp_path):
    """Without a lock this fails from Python 3.12 on. The methods here are behind no cache."""
    concepts = random_concepts(50)
    table = ConceptTable(build(concepts, tmp_path / "m", encoder))

    def look_up(index):
        expected = (concepts[index], (index,))
        return all(
            (table._at(index), table._with_id(concepts[index].id)) == expected for _ in range(100)
        )

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(look_up, range(50)))


def test_an_overflow_is_an_error_and_not_a_link(watched, model):
    (exact, _), fast = watched, Normalizer(model, device="cpu")
    exact._linker.retriever._encoder.network.embeddings.LayerNorm.weight.data.fill_(torch.inf)
    fast._linker.retriever._encoder._words.fill(torch.inf)
    for normalizer in (exact, fast):
        with pytest.raises(McnError, match="not finite"):
            normalizer.link(["fever"])


def test_wrong_arguments_are_named(model, normalizer):
    with pytest.raises(TypeError, match="list"):
        normalizer.link("fever")
    with pytest.raises(TypeError, match="bytes"):
        normalizer.annotate_xmi("note.xmi")
    with pytest.raises(ValueError, match="top_k"):
        normalizer.link(["fever"], top_k=0)
    with pytest.raises(ValueError, match="existing"):
        Normalizer(model, existing="keep")
    with pytest.raises(McnError, match="threshold"):
        Normalizer(model, threshold=float("nan"))
    with pytest.raises(McnError, match="cuda:99"):
        Normalizer(model, device="cuda:99")
