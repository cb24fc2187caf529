"""Batching, caching and the texts that reach the encoder."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import COUGH, FEVER

from mcn_uima import McnError, Mention, Normalizer
from mcn_uima.compute.device import choose_device
from mcn_uima.linking import linker


@pytest.fixture
def watched(model):
    """A fresh normalizer on the reference, and the batches of token ids that its network gets."""
    normalizer, batches = Normalizer(model, device="cpu", exact=True), []
    normalizer._linker._engine._encoder.network.register_forward_pre_hook(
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


def test_the_cache_forgets_the_least_recently_used(watched, monkeypatch):
    monkeypatch.setattr(linker, "_CACHED_CANDIDATES", 2)
    normalizer, batches = watched
    for text in ["a", "bb", "a", "ccc", "a", "bb"]:
        normalizer.link([text], top_k=1)
    assert [batch.shape[1] - 2 for batch in batches] == [1, 2, 3, 2]


def test_the_cache_tells_top_k_apart(normalizer):
    assert [len(normalizer.link(["rash"], top_k=k)[0].candidates) for k in (1, 3, 99)] == [1, 3, 5]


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


def test_an_overflow_is_an_error_and_not_a_link(watched, model):
    (exact, _), fast = watched, Normalizer(model, device="cpu")
    exact._linker._engine._encoder.network.embeddings.LayerNorm.weight.data.fill_(torch.inf)
    fast._linker._engine._bert._words.fill(torch.inf)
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
        choose_device("cuda:99")
