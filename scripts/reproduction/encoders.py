"""The ranker against the plain cosine, with several encoders and the same settings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.gold import Gold
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.evaluation.answers import answer_all
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.uima.config import AnnotationConfig
from reproduction.bench import Bench, Result, spelt_out, table, without_ranker
from reproduction.corpora import ASKAPATIENT, CORPORA, Corpus

OTHER_ENCODERS = {
    "intfloat/e5-small-v2": CORPORA,
    "sentence-transformers/all-mpnet-base-v2": [ASKAPATIENT],  # MEDIC takes it too long on a CPU
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": [],
}
"""With the corpora of each. One that has none is for Spanish."""

_E3C = AnnotationConfig(mention_types=("webanno.custom.CLINENTITY",), concept_feature="entityID")


def report(bench: Bench, out: Path) -> dict[str, str]:
    rows = []
    for encoder, corpora in ({bench.encoder: CORPORA} | OTHER_ENCODERS).items():
        own = replace(
            bench, encoder=encoder, work=bench.work.with_name(re.sub(r"\W+", "-", encoder))
        )
        measure = partial(_english, own, corpora) if corpora else partial(_spanish, own)
        counts = own.result("encoders", measure)
        rows += [[Path(encoder).name, name, *(f"{n:,}" for n in counts[name])] for name in counts]
    header = ["Encoder", "Test set", "Wrong links", "Right links", "Right by the cosine alone"]
    return {"encoders": table(header, rows)}


def _english(bench: Bench, corpora: Sequence[Corpus]) -> Result:
    return {c.name: _counts(bench, bench.model(c.vocabulary), c.parts(bench)[-1]) for c in corpora}


def _spanish(bench: Bench) -> Result:
    model = bench.model("open-clinical.tsv.gz")
    corpus = read_corpus([bench.data / "corpora/e3c-spanish"], model, CorpusConfig(config=_E3C))
    return {"E3C, Spanish": _counts(bench, model, corpus.golds)}


def _counts(bench: Bench, model: Path, golds: Sequence[Gold]) -> list[int]:
    """Wrong links, right links, and the cosine's right links at the most with no more wrong."""
    linker = Linker(Model(model), bench.device)
    links = [a.best_is_gold for a in answer_all(golds, linker) if a.is_linked(linker.threshold)]
    plain = answer_all(spelt_out(golds, model), Linker(without_ranker(model), bench.device))
    rights = [each.best_is_gold for each in sorted(plain, key=lambda each: -each.strength)]
    wrong, wrong_so_far = links.count(False), accumulate(not right for right in rights)
    by_cosine = sum(right for right, n in zip(rights, wrong_so_far, strict=True) if n <= wrong)
    return [wrong, links.count(True), by_cosine]
