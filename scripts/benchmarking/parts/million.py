"""A million real names, where the search costs most: against the peers, and against `--exact`."""

from benchmarking.bench import Bench
from benchmarking.data import MEDIC, MESH, OPEN_CLINICAL
from benchmarking.parts import mentions
from benchmarking.tables import Tables, table


def measure(bench: Bench) -> Tables:
    model = bench.built(*MESH, MEDIC, OPEN_CLINICAL)
    backends = ["torch"] if bench.gpu else ["onnx", "openvino"]
    return {"million": table(mentions.HEADER, mentions.compare(bench, model, model, backends)[1])}
