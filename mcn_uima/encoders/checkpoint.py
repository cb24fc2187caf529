"""Hugging Face checkpoints: fetching, loading and saving an encoder, and finding its pooling."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers
from transformers.utils import logging as hf_logging

from mcn_uima.errors import EncoderUnavailable, McnError, MissingLibrary
from mcn_uima.model.manifest import ENCODER, EncoderSpec, Pooling, reading

log = logging.getLogger(__name__)

POOLING_FILE = "1_Pooling/config.json"  # where sentence-transformers states it
_POOLINGS: dict[str, Pooling] = {
    "cls": "cls",
    "cls_token": "cls",
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",  # it differs from the mean only in length
}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")


@dataclass(frozen=True)
class Checkpoint:
    """A network and its tokenizer, as transformers loads them."""

    network: Any
    tokenizer: Any

    @property
    def most_tokens(self) -> int:
        positions = getattr(self.network.config, "max_position_embeddings", 512)
        return int(min(self.tokenizer.model_max_length, positions))

    def check_token_limit(self, spec: EncoderSpec) -> None:
        """Refuse a `--max-tokens` that the network cannot take."""
        fewest = self.tokenizer.num_special_tokens_to_add() + 1
        if not fewest <= spec.max_tokens <= self.most_tokens:
            raise McnError(
                f"{spec.name} reads from {fewest} to {self.most_tokens} tokens, not "
                f"{spec.max_tokens}. Set --max-tokens."
            )

    def save(self, folder: Path, pooling: Pooling) -> None:
        with _quietly():
            self.network.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
        # So that the folder can be the encoder of another model.
        (folder / POOLING_FILE).parent.mkdir()
        (folder / POOLING_FILE).write_text(json.dumps({"pooling_mode": pooling}))
        # safetensors makes its files private, but a model is often built for another account.
        for weights in folder.glob("*.safetensors"):
            weights.chmod((folder / "config.json").stat().st_mode)


def _load_checkpoint(name: str, *, local: bool) -> Checkpoint:
    """Load an encoder by name or folder, and refuse one that lacks weights or a tokenizer."""
    options: dict[str, Any] = {"local_files_only": local, "trust_remote_code": False}
    # Weights that a checkpoint lacks are drawn at random, and the seed keeps builds identical.
    with _quietly(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    # transformers makes up for missing weights and tokenizer files, which would link at random.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"it lacks weights, such as {missing[0]}")
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError("it has no tokenizer files")
    return Checkpoint(network.eval(), tokenizer)


def model_checkpoint(folder: Path) -> Checkpoint:
    with reading(folder):
        return _load_checkpoint(str((folder / ENCODER).resolve()), local=True)


def fetch_checkpoint(name: str) -> Checkpoint:
    """Load from a folder or the Hugging Face cache, and download only if neither has it."""
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise McnError(f"{name}: is not a folder. --encoder takes a folder or a Hugging Face name.")
    with suppress(Exception):
        return _load_checkpoint(name, local=True)
    try:
        return _load_checkpoint(name, local=False)
    except ImportError as error:
        raise MissingLibrary(error) from error
    except Exception as error:  # the hub, the tokenizers and the weights each have their own
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise EncoderUnavailable(
            f"The encoder {name} could not be fetched: {cause}. With `mcn-uima build`, --encoder "
            "takes another name, or a folder that holds a copy."
        ) from error


def revision_of(name: str) -> str | None:
    """The hub commit that the encoder comes from, where that is known."""
    if Path(name).is_dir():
        return None
    config = huggingface_hub.try_to_load_from_cache(name, "config.json")
    return Path(config).parent.name if isinstance(config, str) else None


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide transformers' own bars and load report. The hub's download bars stay."""
    verbosity = hf_logging.get_verbosity()
    hf_logging.set_verbosity_error()
    hook = hf_logging.set_tqdm_hook(lambda bar, args, kw: bar(*args, **kw | {"disable": True}))
    try:
        yield
    finally:
        hf_logging.set_tqdm_hook(hook)
        hf_logging.set_verbosity(verbosity)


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
