"""The paper's arithmetic. This file runs on a bare GPU host."""

from collections import Counter

import numpy as np
import pytest
import torch
from helpers import CONCEPTS, golds

from mcn_uima.device import Device, choose_device
from mcn_uima.model.embeddings import open_embeddings
from mcn_uima.model.manifest import Manifest
from mcn_uima.training import gradient as layer_module
from mcn_uima.training.gradient import NtSoftmaxLayer, Trainer, TrainingExamples, trainable_encoder
from mcn_uima.training.settings import Settings

CPU = choose_device("cpu")
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
EXAMPLES = TrainingExamples(
    CONCEPTS, golds(("hot", 1), ("hot", 1), ("pyrexia", 1), ("car park", None))
)


def vectors_of(encoder, texts):
    return torch.from_numpy(encoder.encode(texts).vectors).to(encoder.network.device)


def encoder_of(model, device=CPU):
    return trainable_encoder(model, Manifest.read(model).encoder, device)


def trained(model, device=CPU, **settings):
    encoder = encoder_of(model, device)
    settings = Settings(**{"learning_rate": 0.003, "batch_size": 4, "epochs": 8} | settings)
    layer = NtSoftmaxLayer(EXAMPLES.mean_rows(encoder), 0.03, settings.threshold)
    trainer = Trainer(encoder, layer, EXAMPLES, settings, device)
    for number in range(1, settings.epochs + 1):
        list(trainer.run_epoch(number))
    return trainer


def test_the_loss_is_the_papers_cross_entropy(monkeypatch):
    monkeypatch.setattr(layer_module, "_ROWS_IN_A_BLOCK", 3)
    random = torch.Generator().manual_seed(0)
    rows, vector = torch.randn(7, 5, generator=random) * 9, torch.randn(1, 5, generator=random)
    layer = NtSoftmaxLayer(rows, 0.2, 0.4)
    odds = np.exp(np.append(torch.cosine_similarity(rows, vector).numpy(), 0.4) / 0.2)
    for label, probability in enumerate(odds / odds.sum()):
        loss = layer.loss(vector, torch.tensor([label])).item()
        assert loss == pytest.approx(-np.log(probability), abs=1e-4)


def test_a_row_starts_as_the_mean_of_raw_vectors_of_distinct_names_and_mentions(model):
    encoder = encoder_of(model)
    vectors = vectors_of(encoder, ["Fever", "pyrexia", "high temperature", "hot", "Cough"])
    rows = EXAMPLES.mean_rows(encoder)
    assert len(rows) == len(CONCEPTS)
    assert torch.allclose(rows[1], vectors[:4].mean(dim=0), atol=1e-5)
    assert torch.allclose(rows[0], vectors[4], atol=1e-5)


def test_stored_names_give_nearly_the_same_starting_rows(model):
    encoder, names = encoder_of(model), open_embeddings(model, Manifest.read(model), "names")
    rows, expected = EXAMPLES.mean_rows_from(names, encoder), EXAMPLES.mean_rows(encoder)
    assert torch.cosine_similarity(rows, expected).min() > 0.99
    assert rows.norm(dim=1).tolist() == pytest.approx(expected.norm(dim=1).tolist(), rel=0.3)


def test_each_epoch_can_have_another_sample_of_the_names():
    epochs = [EXAMPLES.shuffled(0.75, np.random.default_rng(seed), 3) for seed in range(20)]
    for epoch in epochs:
        assert len(epoch) == EXAMPLES.epoch_size(0.75, 3) == 12
        assert len(set(epoch[epoch < EXAMPLES.names])) == 3
    assert set(np.concatenate(epochs)) == set(range(12))


def test_a_partner_is_any_other_example_with_the_same_label():
    indices, labels = np.arange(12).repeat(60), EXAMPLES.labels
    pairs = set(zip(indices, EXAMPLES.partners(indices, np.random.default_rng(0)), strict=True))
    alike = {(i, j) for i in range(12) for j in range(12) if labels[i] == labels[j]}
    assert pairs == {(i, j) for i, j in alike if i != j or (labels == labels[i]).sum() == 1}


def test_bfloat16_learns_with_weights_in_float32(model):
    trainer = trained(model, bfloat16=True)
    assert {weights.dtype for weights in trainer.weights.parameters()} == {torch.float32}
    assert trainer.losses != trained(model).losses
    assert trainer.layer(vectors_of(trainer.encoder, ["hot"])).argmax() == 1


def test_padding_changes_no_vector(model):
    encoder, texts = encoder_of(model), ["a", "a much longer text", "mid-sized"]
    padded = encoder.embed(encoder.tokenize(texts))
    assert torch.allclose(padded, vectors_of(encoder, texts), atol=1e-5)


@pytest.mark.parametrize(("share", "repeats"), [(0, {1}), (0.1, {1}), (0.5, {2}), (0.55, {2, 3})])
def test_an_epoch_has_every_name_once_and_mentions_up_to_their_share(share, repeats):
    counts = Counter(EXAMPLES.shuffled(share, np.random.default_rng(0)).tolist())
    assert [counts[index] for index in range(8)] == [1] * EXAMPLES.names
    assert {counts[index] for index in range(8, 12)} == repeats


def test_each_epoch_steps_through_every_example_in_a_new_order(model, monkeypatch):
    batches = []
    monkeypatch.setattr(Trainer, "_step", lambda _, tokens, labels: batches.append(labels) or 0.0)
    trained(model, epochs=2, batch_size=5)
    first, second = sum(batches[:3], []), sum(batches[3:], [])  # noqa: RUF017
    assert sorted(first) == sorted(second) == sorted(EXAMPLES.labels)
    assert first != second


@pytest.mark.parametrize("frozen", [False, True])
def test_the_encoder_learns_and_the_rows_do_unless_frozen(model, frozen):
    before, trainer = encoder_of(model), trained(model, freeze_rows=frozen, epochs=1)
    assert torch.equal(trainer.layer.blocks[0], EXAMPLES.mean_rows(before)) == frozen
    old, new = (vectors_of(encoder, ["hot"]) for encoder in (before, trainer.encoder))
    assert not torch.allclose(old, new, atol=1e-3)


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_mixed_precision_learns_with_weights_in_float32(model, place):
    half = choose_device("cuda") if place == "cuda" else Device("cpu", half=True)
    trainer = trained(model, half, epochs=15)
    assert {weights.dtype for weights in trainer.weights.parameters()} == {torch.float32}
    best = trainer.layer(vectors_of(trainer.encoder, ["hot", "car park"])).max(dim=1)
    assert best.indices[0] == 1
    assert best.values[0] > 0.65 > best.values[1]
    assert trainer.state()["scaler"]["scale"] > 1
