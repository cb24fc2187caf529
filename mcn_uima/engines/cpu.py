"""The fast path on a CPU. With a BERT it imports neither torch nor transformers."""

from collections.abc import Sequence

import numpy as np

from mcn_uima.compute.device import choose_device
from mcn_uima.encoders.onnx_bert import OnnxBert
from mcn_uima.encoders.packing import Tokenizer, packable_config
from mcn_uima.engines import Nearest
from mcn_uima.errors import McnError
from mcn_uima.linking.model import Model
from mcn_uima.model.embeddings import Embeddings, normalized, open_embeddings
from mcn_uima.model.manifest import ENCODER, reading
from mcn_uima.model.quantized_index import open_quantized_index
from mcn_uima.search.cpu_search import Search


class CpuEngine:
    def __init__(self, model: Model) -> None:
        folder, manifest = model.folder, model.manifest
        self._spec = spec = manifest.encoder
        with reading(folder):
            rows = open_embeddings(folder, manifest, manifest.layout)
            # Evidence has a softmax of its own, over the shortlist.
            softmax = None if manifest.has_terms else (manifest.temperature, model.threshold)
            self._search = Search(rows, open_quantized_index(folder, manifest), softmax)
            self._bert: OnnxBert | None = None
            if config := packable_config(folder / ENCODER):
                self._tokenizer = Tokenizer(folder / ENCODER, spec.max_tokens)
                self._bert = OnnxBert(folder / ENCODER, config, spec.pooling)
        if not self._bert:
            from mcn_uima.encoders.checkpoint import model_checkpoint
            from mcn_uima.encoders.torch_encoder import Encoder

            self._other = Encoder(model_checkpoint(folder), spec, choose_device("cpu"))

    def nearest(self, texts: Sequence[str], count: int) -> Nearest:
        vectors, places, truncated = self._encode(texts)
        if not np.isfinite(vectors).all():
            raise McnError(f"{self._spec.name} gave vectors that are not finite.")
        units = normalized(vectors)
        rankings = self._search.rank(units, count)
        return Nearest(units[places], [rankings[place] for place in places], truncated)

    def _encode(self, texts: Sequence[str]) -> tuple[Embeddings, list[int], list[bool]]:
        if self._bert:
            tokens = self._tokenizer(texts)
            return self._bert.encode(tokens.distinct), tokens.places, tokens.truncated
        encoded, places = self._other.encode_distinct(texts)
        return encoded.vectors.numpy(), places, [encoded.truncated[place] for place in places]
