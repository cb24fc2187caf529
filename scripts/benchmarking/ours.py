"""mcn-uima's side of the measurements that need its Python API. Each job prints JSON."""

import cProfile
import json
import pstats
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mcn_uima import Mention, Normalizer
from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.encoders.packing import Tokenizer
from mcn_uima.evaluation.answers import answer_all
from mcn_uima.loading import load_linker
from mcn_uima.model.manifest import ENCODER

# By the module and the function whose time each is.
_STAGES = {
    "encoder": {
        (name, "encode_for_search") for name in ("onnx_bert", "torch_bert", "torch_encoder")
    },
    "search": {("candidates", "_nearest")},
    "reranker": {
        ("candidates", "_candidates"),
        ("mention_features", "__call__"),
        ("reranker", "rank"),
    },
}


def rate(device: str, model: str, mentions: str, mode: str = "") -> dict[str, Any]:
    texts = json.loads(Path(mentions).read_bytes())
    each = [Mention(text, "SignSymptomMention") for text in texts]
    normalizer = Normalizer(model, device=device, exact=mode == "exact")
    normalizer.link([f"warm up {number}" for number in range(32)])
    if mode == "profile":
        return _profile(lambda: normalizer.link(each), Path(model), texts)
    return {
        "distinct": len(each) / _seconds(lambda: normalizer.link(each)),
        "repeated": len(each[-2_000:]) * 20 / _seconds(lambda: normalizer.link(each[-2_000:] * 20)),
    }


def _profile(work: Callable[[], object], model: Path, texts: list[str]) -> dict[str, Any]:
    with cProfile.Profile() as profile:
        total = _seconds(work)
    seconds = dict.fromkeys(_STAGES, 0.0)
    for (file, _, function), (*_, taken, _) in pstats.Stats(profile).stats.items():  # type: ignore[attr-defined]
        for stage, functions in _STAGES.items():
            seconds[stage] += taken * ((Path(file).stem, function) in functions)
    config = json.loads((model / ENCODER / "config.json").read_bytes())
    width, tokens = config["hidden_size"], Tokenizer(model / ENCODER, 32)(texts).sequences
    weights = config["num_hidden_layers"] * width * (4 * width + 2 * config["intermediate_size"])
    return {
        "seconds": seconds | {"rest": total - sum(seconds.values())},
        "encoder_flop": 2 * weights * sum(map(len, tokens)),
        "mentions": len(texts),
        "encoded": len(tokens),
        "tokens": sum(map(len, tokens)),
    }


def machine(device: str) -> dict[str, Any]:
    """The best rate of a large matrix product, in the number type that the device links in."""
    import numpy as np
    import torch

    size, gpu = (2_048, False) if device == "cpu" else (8_192, True)
    matrix: Any = torch.rand(size, size, device=device).half() if gpu else np.ones((size,) * 2, "f")
    seconds = min(_seconds(lambda: float((matrix @ matrix)[0, 0])) for _ in range(10))
    return {"flops": 2 * size**3 / seconds, "gpu": gpu and torch.cuda.get_device_name(device)}


def agreement(device: str, model: str, corpus: str, threshold: str) -> dict[str, Any]:
    golds = read_corpus([Path(corpus)], Path(model), CorpusConfig()).golds
    mentions, links, accuracies = [gold.labelled.mention for gold in golds], [], []
    for exact in (False, True):
        linker = load_linker(model, device, float(threshold), exact=exact)
        links.append(linker.link(mentions, 5))
        right = (answer.is_right(linker.threshold) for answer in answer_all(golds, linker))
        accuracies.append(sum(right) / len(golds))
    pairs = list(zip(*links, strict=True))
    linker = load_linker(model, device, float(threshold))
    alone = [(linker.link([m], 5)[0], link) for m, link in zip(mentions, links[0], strict=True)]
    return {
        "mentions": len(pairs),
        "same": sum(a.concept == b.concept for a, b in pairs) / len(pairs),
        "accuracies": accuracies,
        "probability": max(abs(a.probability - b.probability) for a, b in pairs),
        "same_alone": sum(a.concept == b.concept for a, b in alone) / len(alone),
        "probability_alone": max(abs(a.probability - b.probability) for a, b in alone),
    }


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


if __name__ == "__main__":
    jobs: dict[str, Callable[..., Any]] = {job.__name__: job for job in (rate, machine, agreement)}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
