"""Reads a checkpoint's pooling, which makes one embedding of its tokens' embeddings."""

import json
import logging
from pathlib import Path
from typing import Any

import huggingface_hub

from mcn_uima.encoders.checkpoint import POOLING_FILE, revision_of
from mcn_uima.errors import McnError
from mcn_uima.model.manifest import Pooling

log = logging.getLogger(__name__)

_POOLINGS: dict[str, Pooling] = {
    "cls": "cls",
    "cls_token": "cls",
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",  # it differs from the mean only in length
}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")


def default_pooling(name: str) -> Pooling:
    """The pooling that the checkpoint was trained with, as far as it tells.

    One that was trained with anything else is refused, since its cosines would be meaningless.
    """
    if (stated := _settings(name, POOLING_FILE)) is None:
        return _guessed(name)
    modes = [
        key.removeprefix("pooling_mode_")
        for key, is_used in stated.items()
        if key.startswith("pooling_mode_") and is_used
    ]
    mode = str(stated.get("pooling_mode") or " and ".join(modes) or "mean")
    modules = (
        module["type"].rpartition(".")[2] for module in _settings(name, "modules.json") or ()
    )
    prompts = (_settings(name, "config_sentence_transformers.json") or {}).get("prompts") or {}
    unsupported = [f"a {module} layer" for module in modules if module not in _PLAIN_MODULES]
    unsupported += [f"the pooling {mode}"] * (mode not in _POOLINGS)
    unsupported += ["a prompt before each text"] * any(prompts.values())
    if unsupported:
        raise McnError(
            f"{name} needs {unsupported[0]}, which mcn-uima lacks. Choose another --encoder, or "
            "pass --pooling to use its transformer alone."
        )
    return _POOLINGS[mode]


def _guessed(name: str) -> Pooling:
    path = Path(name).absolute()
    # In the hub's cache, the name is that of the folder above `snapshots`.
    title = (path.parent.parent if path.parent.name == "snapshots" else path).name.lower()
    pooling: Pooling = "cls" if "sapbert" in title and "mean" not in title else "mean"
    if path.is_dir():
        log.warning("%s does not state its pooling. Using %s; --pooling sets it.", name, pooling)
    return pooling


def _settings(name: str, file: str) -> Any:
    """The content of one of the checkpoint's JSON files, or None if it lacks that."""
    path = Path(name, file) if Path(name).is_dir() else _from_hub(name, file)
    return json.loads(path.read_bytes()) if path and path.is_file() else None


def _from_hub(name: str, file: str) -> Path | None:
    # The cache also remembers that a file does not exist.
    if (cached := huggingface_hub.try_to_load_from_cache(name, file)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=revision_of(name)))
    except huggingface_hub.errors.RemoteEntryNotFoundError:
        return None
    except OSError:
        log.warning("The hub did not say whether %s has a %s. Check --pooling.", name, file)
        return None
