"""The host's time for a mention: the steps that stay on the CPU when a GPU is used.

It limits the rate of one process, however fast the GPU is. The GPU's code path runs with the tiny
encoder, on CPU tensors where there is no GPU, and the time inside torch's operations is subtracted.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

import torch

from benchmarking import workloads
from benchmarking.bench import Bench, in_process, timed
from benchmarking.tables import Tables, table
from mcn_uima import Mention
from mcn_uima.device import Device
from mcn_uima.linking import retrieval
from mcn_uima.linking.linker import Linker
from mcn_uima.training.upgrade import open_model_folder


def measure(bench: Bench) -> Tables:
    texts, rows = workloads.mentions(bench, 10_000), []
    for name, names in (("No ranker", 0), ("`build`'s default", 3_000)):
        model = workloads.random_model(bench, bench.tiny_encoder, 1_000, names)
        runs = (in_process(_seconds, bench.device, model, texts, threads=1) for _ in range(3))
        rows.append([name, f"{median(runs) / len(texts) * 1e6:,.0f}"])
    return {"host": table(["1,000 concepts", "The host's µs for a distinct mention"], rows)}


def _seconds(device: str, model: Path, texts: Sequence[str]) -> float:
    # The profiler sees only this thread, so batches are not prefetched in another.
    retrieval.prefetched = map  # type: ignore[assignment,attr-defined]
    linker = Linker.load(open_model_folder(model), Device(device, half=True))
    linker.link([Mention("warm up")], 5)
    mentions = [Mention(text, "SignSymptomMention") for text in texts]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        seconds, _ = timed(linker.link, mentions, 5)
    in_torch: float = sum(event.self_cpu_time_total for event in profiler.key_averages()) / 1e6
    return seconds - in_torch
