"""An encoder made on the spot, for tests and benchmarks.

Usage: .venv/bin/python scripts/tiny_encoder.py FOLDER
"""

import string
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

TINY: dict[str, Any] = {
    "hidden_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,
}
SHAPES: dict[str, dict[str, Any]] = {
    "tiny": TINY,
    "wide": TINY | {"hidden_size": 384, "num_hidden_layers": 0, "intermediate_size": 1},
    "full-size": {"vocab_size": 30_522},
}
"""A wide encoder costs no time, but its search index is as large as SapBERT's. A full-size one has
SapBERT's shape."""


def save_tiny_encoder(folder: Path, shape: str = "tiny") -> Path:
    """A random BERT over letters. Equal texts have cosine 1, and others stay well below 0.99."""
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *letters]
    tokens += [f"##{letter}" for letter in letters]
    sizes: dict[str, Any] = {"vocab_size": len(tokens)} | SHAPES[shape]
    config = transformers.BertConfig(**sizes)
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    # vocab.txt and no tokenizer.json, like the paper's SapBERT checkpoint.
    (folder / "vocab.txt").write_text("\n".join(tokens))
    return folder


if __name__ == "__main__":
    save_tiny_encoder(Path(sys.argv[1]))
