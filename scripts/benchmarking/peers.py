"""The baselines: what users would run without mcn-uima, on a model's encoder and embeddings.

This script runs in the peers' own environment, so it imports nothing of ours. Each job prints JSON.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

Link = Callable[[list[str]], Any]

_SCANNED_ROWS = 150_000
"""How many codes an IVF-PQ search reads: as many as mcn-uima's does."""
_TYPES = "org.apache.ctakes.typesystem.type."
_CLASSES = ("AnatomicalSite", "DiseaseDisorder", "Lab", "Medication", "Procedure", "SignSymptom")


def usual(device: str, model: str) -> Link:
    """The usual script: batches of 128 padded to 25 tokens, as SapBERT's authors do it."""
    import numpy as np
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(f"{model}/encoder")
    network = AutoModel.from_pretrained(f"{model}/encoder").to(device).eval()
    rows = torch.from_numpy(np.load(_matrix(Path(model, "rows")))).to(device)

    @torch.no_grad()
    def best(texts: list[str]) -> Any:
        padding: Any = {"padding": "max_length", "max_length": 25, "truncation": True}
        tokens = tokenizer(texts, return_tensors="pt", **padding).to(device)
        vectors = (network(**tokens)[0] * tokens["attention_mask"][..., None]).sum(dim=1)
        return (vectors @ rows.T).argmax(dim=1).tolist()

    return lambda texts: [n for at in range(0, len(texts), 128) for n in best(texts[at : at + 128])]


def tuned(device: str, mentions: str, backends: str, timed: str, judged: str) -> dict[str, Any]:
    """The tuned peer: sentence-transformers with FAISS, for each backend and kind of search.

    It gives the rate on the `timed` model, and each mention's nearest concept in the `judged` one.
    The two have the same encoder.
    """
    import numpy as np

    texts, results = json.loads(Path(mentions).read_bytes()), {}
    searches = {model: _searches(device, Path(model, "rows")) for model in {timed, judged}}
    owners = Path(judged, "rows/name-owners.npy")
    for backend in backends.split(","):
        encode = _encoder(device, timed, backend)
        warm_up = encode([f"warm up {number}" for number in range(32)])
        encoding, vectors = _timed(encode, texts)
        for kind, search in searches[timed].items():
            search(warm_up)
            searching, rows = _timed(search, vectors)
            if judged != timed:
                rows = searches[judged][kind](vectors)
            nearest = (np.load(owners)[rows] if owners.exists() else rows)[:, 0].tolist()
            results[f"{backend}, {kind}"] = (len(texts) / (encoding + searching), nearest)
    return results


def _encoder(device: str, model: str, backend: str) -> Link:
    import sentence_transformers as st

    options = {"device": device, "backend": backend.removesuffix("-int8")}
    encoder = st.SentenceTransformer(f"{model}/encoder", **options)
    if backend.endswith("-int8"):
        has_vnni = "avx512_vnni" in Path("/proc/cpuinfo").read_text()
        with tempfile.TemporaryDirectory() as folder:
            encoder.save(folder)
            st.export_dynamic_quantized_onnx_model(
                encoder, "avx512_vnni" if has_vnni else "avx2", folder, file_suffix="int8"
            )
            file = {"file_name": "onnx/model_int8.onnx"}
            encoder = st.SentenceTransformer(folder, model_kwargs=file, **options)
    encoder.max_seq_length, size = 32, 32
    if device != "cpu":
        encoder, size = encoder.half(), 1_024
    return lambda texts: encoder.encode(texts, batch_size=size, normalize_embeddings=True)


def _matrix(folder: Path) -> Path:
    return next(path for path in (folder / "names.npy", folder / "concepts.npy") if path.exists())


def _searches(device: str, folder: Path) -> dict[str, Callable[[Any], Any]]:
    """The search functions, by kind. Each gives the five nearest rows."""
    import numpy as np

    rows = np.load(_matrix(folder))
    if device != "cpu":  # where the same flat search is a product, and half precision is usual
        import torch

        matrix = torch.from_numpy(rows).to(device).half()

        def on_gpu(vectors: Any) -> Any:
            parts = torch.as_tensor(vectors).to(matrix).split(2_048)
            return torch.cat([(part @ matrix.T).topk(5).indices for part in parts]).cpu().numpy()

        return {"flat": on_gpu}
    import faiss

    flat = faiss.IndexFlatIP(rows.shape[1])
    approximate: Any = flat
    flat.add(rows)
    if (folder / "index.faiss").exists():  # the model's own IVF-PQ, rescored in float32
        index, exact = faiss.read_index(str(folder / "index.faiss")), faiss.IndexFlatL2(flat.d)
        lists = faiss.extract_index_ivf(index)
        lists.nprobe = min(lists.nlist * _SCANNED_ROWS // len(rows), lists.nlist)
        index.add(rows)
        exact.add(rows)
        approximate = faiss.IndexRefine(index, exact)
        approximate.k_factor = 16
    return {
        "flat": lambda vectors: flat.search(vectors, 5)[1],
        "IVF-PQ": lambda vectors: approximate.search(vectors, 5)[1],
    }


def rate(device: str, model: str, mentions: str) -> float:
    link, texts = usual(device, model), json.loads(Path(mentions).read_bytes())
    link([f"warm up {number}" for number in range(32)])
    return len(texts) / _timed(link, texts)[0]


def _timed(work: Callable[[Any], Any], argument: object) -> tuple[float, Any]:
    start, result = time.perf_counter(), work(argument)
    return time.perf_counter() - start, result


def first(device: str, model: str) -> Any:
    return usual(device, model)(["heart attack"])


def annotate(device: str, model: str, typesystem: str, source: str, target: str) -> int:
    import cassis

    link, types = usual(device, model), cassis.load_typesystem(Path(typesystem))
    concept, array = map(types.get_type, (f"{_TYPES}refsem.UmlsConcept", "uima.cas.FSArray"))
    Path(target).mkdir()
    count = 0
    for path in sorted(Path(source).iterdir()):
        cas = cassis.load_cas_from_xmi(path, types)
        found = [one for name in _CLASSES for one in cas.select(f"{_TYPES}textsem.{name}Mention")]
        for one, row in zip(found, link([one.get_covered_text() for one in found]), strict=True):
            one.ontologyConceptArr = array(elements=[concept(cui=f"C{row:07}")])
        cas.to_xmi(Path(target, path.name))
        count += len(found)
    return count


if __name__ == "__main__":
    jobs: list[Callable[..., Any]] = [tuned, rate, first, annotate]
    with redirect_stdout(sys.stderr):  # the libraries print too
        result = {job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])
    print(json.dumps(result))
