"""mcn-uima's side of the measurements that need its Python API. Each job prints JSON."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, quantiles
from typing import Any

from mcn_uima import Link, Mention, Normalizer
from mcn_uima.compute.device import Device
from mcn_uima.encoders.tokenizer import Tokenizer
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import distinct_queries, make_query
from mcn_uima.model.manifest import ENCODER
from mcn_uima.runs.document_worker import rare_garbage_collection

_LOW_THRESHOLD = 0.5
_ONE_AT_A_TIME = 300


def rate(device: str, model: str, mentions: str) -> dict[str, float]:
    each, normalizer = _mentions(mentions), _warm(model, device)
    return {
        "distinct": len(each) / _seconds(lambda: normalizer.link(each)),
        "repeated": len(each[-2_000:]) * 20 / _seconds(lambda: normalizer.link(each[-2_000:] * 20)),
    }


def nearest(device: str, model: str, mentions: str, mode: str = "") -> dict[str, Any]:
    """The rate, and each mention's best concept with any that tie, by their indices."""
    each, links = _mentions(mentions), list[Link]()
    normalizer = _warm(model, device, threshold=-1, exact=mode == "exact")
    seconds = _seconds(lambda: links.extend(normalizer.link(each)))
    named = Model(Path(model)).concepts.named
    return {
        "rate": len(each) / seconds,
        "nearest": [[named(c.id)[0] for c in (link.concept, *link.tied) if c] for link in links],
        "cosine": [link.similarity for link in links],
    }


def profile(device: str, model: str, mentions: str) -> dict[str, Any]:
    """Each step's seconds. Run it with one thread, so that the steps do not overlap."""
    each, normalizer = _mentions(mentions), _warm(model, device)
    linker = normalizer._linker
    steps = {
        "encoder": (linker.generator, "_encode"),
        "search": (linker.generator, "_nearest"),
        "features": (linker._options, "of_text"),
    }
    seconds = dict.fromkeys(steps, 0.0)
    for step, (owner, method) in steps.items():
        setattr(owner, method, _timed(getattr(owner, method), seconds, step))
    total = _seconds(lambda: normalizer.link(each))
    tokens = Tokenizer(Path(model, ENCODER), 32)([mention.text for mention in each]).tokens
    return {
        "seconds": seconds | {"rest": total - sum(seconds.values())},
        "mentions": len(each),
        "encoded": len(tokens.lengths),
        "tokens": len(tokens.ids),
    }


def host(device: str, model: str, mentions: str, step: str) -> float:
    """The seconds for a mention on the GPU's code path, less those inside torch's operations.

    The step "rank" is what `annotate`'s main process does. "link" also makes queries and links.
    """
    import torch

    from mcn_uima.linking import candidates

    torch.set_num_threads(1)
    candidates.prefetched = map  # type: ignore[assignment,attr-defined]
    each, linker = _mentions(mentions), Linker(Model(Path(model)), Device(device, half=True))
    linker.link([Mention("warm up")], 5)
    queries = distinct_queries(make_query(linker.model, mention) for mention in each)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        if step == "link":
            seconds = _seconds(lambda: linker.link(each, 5))
        else:
            with rare_garbage_collection():
                seconds = _seconds(lambda: linker.rank(queries, 5))
    in_torch: float = sum(event.self_cpu_time_total for event in profiler.key_averages()) / 1e6
    return (seconds - in_torch) / len(each)


def gpu_name(device: str) -> str | None:
    import torch

    return None if device == "cpu" else torch.cuda.get_device_name(device)


def agreement(device: str, model: str, mentions: str) -> dict[str, Any]:
    each, (fast, exact) = _mentions(mentions), (list[Link](), list[Link]())
    rates = []
    for links in (fast, exact):
        link = _warm(model, device, exact=links is exact).link
        rates.append(len(each) / _seconds(lambda: links.extend(link(each))))  # noqa: B023
    normalizer, pairs = _warm(model, device), list(zip(fast, exact, strict=True))
    alone = [normalizer.link([mention])[0] for mention in each[:_ONE_AT_A_TIME]]

    def at_low_threshold(link: Link) -> object:
        return link.similarity > _LOW_THRESHOLD and link.candidates[0].concept

    same = [(a, b) for a, b in pairs if (a.concept, a.tied) == (b.concept, b.tied)]
    return {
        "linked": mean(bool(link.concept) for link in exact),
        "same": len(same) / len(pairs),
        "same_low": mean(at_low_threshold(a) == at_low_threshold(b) for a, b in pairs),
        "probability": quantiles([abs(a.probability - b.probability) for a, b in same], n=100)[-1],
        "same_alone": mean(a.concept == b.concept for a, b in zip(alone, fast, strict=False)),
        "rates": rates,
    }


def _mentions(path: str) -> list[Mention]:
    return [Mention(text, "SignSymptomMention") for text in json.loads(Path(path).read_bytes())]


def _warm(model: str, device: str, **options: Any) -> Normalizer:
    normalizer = Normalizer(model, device=device, **options)
    normalizer.link([f"warm up {number}" for number in range(32)])
    return normalizer


def _timed(work: Callable[..., Any], seconds: dict[str, float], step: str) -> Callable[..., Any]:
    def timed(*arguments: object) -> Any:
        start, result = time.perf_counter(), work(*arguments)
        seconds[step] += time.perf_counter() - start
        return result

    return timed


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


if __name__ == "__main__":
    jobs: list[Callable[..., Any]] = [rate, nearest, profile, host, gpu_name, agreement]
    print(json.dumps({job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])))
