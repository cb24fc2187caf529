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


def tuned(device: str, model: str, backend: str) -> Link:
    """Distinct mentions through sentence-transformers, and a flat FAISS index."""
    import numpy as np
    import sentence_transformers as st
    import torch

    options = {"device": device, "backend": backend.removesuffix("-int8")}
    encoder = st.SentenceTransformer(f"{model}/encoder", **options)
    if backend.endswith("-int8"):
        with tempfile.TemporaryDirectory() as folder:
            encoder.save(folder)
            st.export_dynamic_quantized_onnx_model(encoder, "avx2", folder, file_suffix="int8")
            file = {"file_name": "onnx/model_int8.onnx"}
            encoder = st.SentenceTransformer(folder, model_kwargs=file, **options)
    encoder.max_seq_length = 32
    rows = np.load(f"{model}/rows/concepts.npy")
    if device != "cpu":  # where the same flat search is a product, and half precision is usual
        matrix, encoder = torch.from_numpy(rows).to(device).half(), encoder.half()

        def on_gpu(texts: list[str]) -> Any:
            vectors = encoder.encode(list(set(texts)), batch_size=1_024, convert_to_tensor=True)
            return [(part @ matrix.T).topk(5).indices.tolist() for part in vectors.split(2_048)]

        return on_gpu
    import faiss

    index = faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)
    return lambda texts: index.search(encoder.encode(list(set(texts)), batch_size=32), 5)


def rate(device: str, model: str, mentions: str, backend: str | None = None) -> float:
    link = tuned(device, model, backend) if backend else usual(device, model)
    texts = json.loads(Path(mentions).read_bytes())
    link([f"warm up {number}" for number in range(32)])
    start = time.perf_counter()
    link(texts)
    return len(texts) / (time.perf_counter() - start)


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
    jobs: dict[str, Callable[..., Any]] = {j.__name__: j for j in (rate, first, annotate, bare)}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
