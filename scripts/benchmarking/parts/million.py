"""A million real names, where the search costs most: against the peers, and against `--exact`."""

from benchmarking.bench import Bench
from benchmarking.data import MEDIC, MESH, OPEN_CLINICAL
from benchmarking.internals import without_ranker
from benchmarking.parts import agreement, mentions
from benchmarking.tables import Tables, table


def measure(bench: Bench) -> Tables:
    model = bench.built(*MESH, MEDIC, OPEN_CLINICAL)
    plain = without_ranker(model, bench.fresh("plain"))
    backends = ["torch"] if bench.gpu else ["onnx", "openvino"]
    _, rows = mentions.compare(bench, plain, plain, backends)
    with_ranker = agreement.row(bench, "A million names, with the ranker", model)
    return {
        "million": table(mentions.HEADER, rows),
        "million-agreement": table(agreement.HEADER, [with_ranker]),
    }
