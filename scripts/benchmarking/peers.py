"""What users would run without mcn-uima, on a model's own encoder and rows.

It imports nothing of ours, since it has an environment of its own. Each job prints JSON.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Link = Callable[[list[str]], Any]

_SCANNED_ROWS = 150_000
"""As many as mcn-uima reads."""
_TYPES = "org.apache.ctakes.typesystem.type."
_CLASSES = ("AnatomicalSite", "DiseaseDisorder", "Lab", "Medication", "Procedure", "SignSymptom")


def usual(device: str, model: str) -> Link:
    """Padded to 25 tokens in batches of 128, as SapBERT's authors do it, and a full product."""
    import numpy as np
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(f"{model}/encoder")
    network = AutoModel.from_pretrained(f"{model}/encoder").to(device).eval()
    rows = torch.from_numpy(np.load(f"{model}/rows/concepts.npy")).to(device)

    @torch.no_grad()
    def best(texts: list[str]) -> Any:
        padding: Any = {"padding": "max_length", "max_length": 25, "truncation": True}
        tokens = tokenizer(texts, return_tensors="pt", **padding).to(device)
        vectors = (network(**tokens)[0] * tokens["attention_mask"][..., None]).sum(dim=1)
        return (vectors @ rows.T).argmax(dim=1).tolist()

    return lambda texts: [n for at in range(0, len(texts), 128) for n in best(texts[at : at + 128])]


def tuned(device: str, mentions: str, backend: str, *models: str) -> dict[str, list[Any]]:
    """sentence-transformers and FAISS. By kind of search, each model's rate and nearest concepts.

    The models share an encoder, so the texts are encoded once.
    """
    import numpy as np

    encode, texts = _encoder(device, models[0], backend), json.loads(Path(mentions).read_bytes())
    encode(warm_up := [f"warm up {number}" for number in range(32)])
    encoding, vectors = _timed(encode, texts)
    results: dict[str, list[Any]] = {}
    for model in models:
        owners = Path(model, "rows/name-owners.npy")
        for kind, search in _searches(device, Path(model, "rows")).items():
            search(vectors[: len(warm_up)])
            seconds, rows = _timed(search, vectors)
            nearest = np.load(owners)[rows] if owners.exists() else rows
            result = {"rate": len(texts) / (encoding + seconds), "nearest": nearest.tolist()}
            results.setdefault(kind, []).append(result)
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


def _searches(device: str, folder: Path) -> dict[str, Callable[[Any], Any]]:
    """Each gives the five nearest rows."""
    import numpy as np

    rows = np.load(next(p for p in (folder / "names.npy", folder / "concepts.npy") if p.exists()))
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


def bare(_: str, source: str, target: str) -> float:
    """Seconds for lxml to parse and write the documents."""
    from lxml import etree

    Path(target).mkdir()
    start = time.perf_counter()
    for path in sorted(Path(source).iterdir()):
        etree.parse(path).write(Path(target, path.name), encoding="UTF-8", xml_declaration=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    jobs: list[Callable[..., Any]] = [tuned, rate, first, annotate, bare]
    print(json.dumps({job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])))
