"""The approximate search of a large model, against the exhaustive one."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import build, manifest_of, random_concepts, words

from mcn_uima import Normalizer
from mcn_uima.model.manifest import Manifest
from mcn_uima.search import index as search_index

faiss = pytest.importorskip("faiss")

TEXTS = words(100, seed=5000)
CONCEPTS = random_concepts(900)


@pytest.fixture(autouse=True)
def small_models_get_an_index(monkeypatch):
    monkeypatch.setattr(search_index, "FEWEST_ROWS", 100)


def both(model, texts, **options):
    links = (Normalizer(model, device="cpu", exact=e).link(texts, **options) for e in (False, True))
    return zip(*links, strict=True)


def index_of(model):
    return search_index.open_search_index(model, Manifest.read(model))


def write_table(path, concepts):
    path.write_text("".join(f"{c.id}\t{name}\n" for c in concepts for name in c.names))
    return path


@pytest.mark.parametrize(
    "recipe", [{}, {"evidence": False}, {"evidence": False, "layout": "concepts"}]
)
def test_it_finds_the_references_concept_and_scores_it_exactly(encoder, tmp_path, recipe):
    shared = [replace(c, synonyms=("cold",)) if n % 9 == 7 else c for n, c in enumerate(CONCEPTS)]
    model = build(shared, tmp_path / "m", encoder, threshold=0.9, **recipe)
    assert (model / "rows/index.faiss").is_file()
    for one, other in both(model, [*TEXTS, "cold"]):
        assert one.candidates[0].concept == other.candidates[0].concept
        assert one.similarity == pytest.approx(other.similarity, abs=5e-6)


def test_a_name_is_found_however_few_lists_are_read(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(search_index, "_SCANNED_ROWS", 1)
    model = build(CONCEPTS, tmp_path / "m", encoder, evidence=False)
    vectors = np.load(model / "rows/names.npy")
    rows = index_of(model).search(vectors, 300)
    assert (rows >= 0).sum(axis=1).max() < len(vectors) / 5
    assert all(row in best for row, best in enumerate(rows[:, :8]))


@pytest.mark.parametrize("top_k", [64, 900])
def test_a_concept_of_very_many_names_does_not_crowd_out_the_others(encoder, tmp_path, top_k):
    crowd = replace(CONCEPTS[0], synonyms=tuple(f"fever fever fever {n}" for n in range(500)))
    model = build([crowd, *CONCEPTS[1:]], tmp_path / "m", encoder, evidence=False)
    for one, other in both(model, ["fever fever fever 7", TEXTS[0]], top_k=top_k):
        assert len({candidate.concept for candidate in one.candidates}) == top_k
        assert one.candidates[1].concept == other.candidates[1].concept


def test_neither_batch_nor_threads_nor_top_k_change_an_answer(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(search_index, "_SCANNED_ROWS", 1_000)
    model = build(CONCEPTS, tmp_path / "m", encoder, evidence=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    together = Normalizer(model, device="cpu").link(TEXTS)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = Normalizer(model, device="cpu")
    for text, link in zip(TEXTS, together, strict=True):
        [single] = alone.link([text], top_k=9)
        assert [c.concept for c in single.candidates[:5]] == [c.concept for c in link.candidates]
        assert single.probability == pytest.approx(link.probability, abs=1e-3)


def test_the_lists_are_mapped_for_as_long_as_the_index_is_open(encoder, tmp_path):
    model, maps = build(CONCEPTS, tmp_path / "m", encoder, evidence=False), Path("/proc/self/maps")
    lists = str(model / "rows/index-lists.bin")
    index = index_of(model)
    assert lists in maps.read_text()
    del index
    assert lists not in maps.read_text()


def test_the_lists_are_read_where_faiss_cannot_map_them(encoder, tmp_path, monkeypatch):
    model = build(CONCEPTS, tmp_path / "m", encoder, evidence=False)
    vectors = np.load(model / "rows/names.npy")
    mapped = index_of(model).search(vectors, 50)
    monkeypatch.delattr(faiss, "OnDiskInvertedLists")
    assert (index_of(model).search(vectors, 50) == mapped).all()


@pytest.mark.parametrize("name", ["index.faiss", "index-lists.bin"])
def test_a_damaged_index_stops_only_what_uses_it(encoder, cli, tmp_path, name):
    model, new = build(CONCEPTS, tmp_path / "m", encoder, evidence=False), tmp_path / "new"
    (model / "rows" / name).write_bytes(b"damaged")
    assert "search index is damaged" in cli("link", "--model", model, "a", status=1).stderr
    assert (
        "`build --reuse` makes a new one"
        in cli("info", "--verify", "--model", model, status=1).stderr
    )
    exact = cli("link", "--model", model, "--exact", CONCEPTS[0].name).stdout
    cli("build", write_table(tmp_path / "terms.tsv", CONCEPTS), "--reuse", model, "-o", new)
    assert cli("link", "--model", new, CONCEPTS[0].name).stdout[:-4] == exact[:-4]


def test_format_5_has_its_lists_in_the_index_file_and_gives_the_same_rows(encoder, tmp_path):
    model = build(CONCEPTS, tmp_path / "m", encoder, evidence=False)
    path = str(model / "rows/index.faiss")
    vectors = np.load(model / "rows/names.npy")
    mapped = index_of(model).search(vectors, 50)
    index = faiss.read_index(path)
    index.add(vectors)
    faiss.write_index(index, path)
    for file in (model / "rows").glob("index-*"):
        file.unlink()
    assert (index_of(model).search(vectors, 50) == mapped).all()


def test_training_indexes_its_new_embeddings(encoder, cli, tmp_path):
    (gold := tmp_path / "gold.csv").write_text("text,id\nchilly,C0000007\nwarm,C0000001\n")
    model = build(CONCEPTS, tmp_path / "m", encoder)
    cli("train", gold, "--model", model, "-o", tmp_path / "new", "--epochs=1", "--rows=concepts")
    assert manifest_of(tmp_path / "new")["matrices"]["index"]["rows"] == 900
    for one, other in both(tmp_path / "new", TEXTS[:20]):
        assert one.candidates[0].concept == other.candidates[0].concept


@pytest.mark.parametrize("rows", ["names", "concepts"])
def test_reuse_puts_the_new_rows_in_the_old_clusters(encoder, cli, tmp_path, monkeypatch, rows):
    old = write_table(tmp_path / "old.tsv", CONCEPTS[20:])
    cli("build", old, "--encoder", encoder, "--rows", rows, "-o", tmp_path / "old")
    renamed = replace(CONCEPTS[500], synonyms=("quite new",))
    concepts = [*CONCEPTS[:300], *CONCEPTS[390:500], renamed, *CONCEPTS[501:]]
    monkeypatch.setattr(search_index, "_trained", lambda _: pytest.fail("it was made anew"))
    new = write_table(tmp_path / "new.tsv", concepts)
    cli("build", new, "--reuse", tmp_path / "old", "-o", model := tmp_path / "new")
    vectors = np.load(model / f"rows/{rows}.npy")
    found = index_of(model).search(vectors, 8)
    assert all(row in best for row, best in enumerate(found))
    assert found.max() < len(vectors)


def test_a_model_links_without_an_index_or_without_faiss(encoder, tmp_path, monkeypatch, caplog):
    indexed = build(CONCEPTS, tmp_path / "indexed", encoder, evidence=False)
    with monkeypatch.context() as patch:
        patch.setattr(search_index, "has_faiss", lambda: False)
        plain = build(CONCEPTS, tmp_path / "plain", encoder, evidence=False)
        without_faiss = Normalizer(indexed, device="cpu").link(TEXTS)
    assert "index" not in manifest_of(plain)["matrices"]
    with caplog.at_level(logging.INFO, "mcn_uima"):
        assert Normalizer(plain, device="cpu").link(TEXTS) == without_faiss
    assert "`build --reuse` adds one" in caplog.text
