"""The ways into the package that several test files need, so that a redesign mends one place.

Tests use the command line and `Normalizer` where they can. These are for long tables of cases that
only a reader decides, for a device that no option names, and for watching or disturbing a run.
The GPU tests import this file, so it imports the server and ONNX Runtime only where they are used.
"""

from mcn_uima import corpora, vocabulary
from mcn_uima.corpora.labelled import CorpusConfig
from mcn_uima.corpora.overrides import read_overrides
from mcn_uima.device import Device
from mcn_uima.linking.linker import Linker
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.normalizer import load_linker
from mcn_uima.pipeline import batch
from mcn_uima.settings import RunSettings
from mcn_uima.training.upgrade import open_model_folder
from mcn_uima.uima.mention_types import DocumentSettings
from mcn_uima.vocabulary.entries import Filters

BATCH_DOCUMENTS, BATCH_BYTES = batch.BATCH_DOCUMENTS, batch.BATCH_BYTES


def read_vocabulary(paths, formats=(), **filters):
    return vocabulary.read_vocabulary(paths, formats, Filters(**filters))


def read_mentions(paths, **reading):
    """A corpus's mentions, with their ids as the files give them."""
    return corpora.read_mentions(paths, CorpusConfig(**reading))


def read_corpus(paths, model, documents=None, **reading):
    """A corpus as `evaluate` and `train` get it. `documents` has the options for its XMI files."""
    config = CorpusConfig(documents=DocumentSettings(**documents or {}), **reading)
    return corpora.read_corpus(paths, model, config)


def overrides_in(paths, model):
    """The text, class and answer of each row that stands, in a fixed order."""
    return read_overrides(paths, ConceptTable(model)).settings()


def linker_on(device, model, **options):
    """A linker on any `Device`, such as a CPU in half precision."""
    return Linker.load(open_model_folder(model), device, **options)


def as_if_on_a_gpu(monkeypatch):
    """Make every command take the GPU's path, on the CPU."""
    monkeypatch.setattr("mcn_uima.normalizer.choose_device", lambda _: Device("cpu", half=True))


def server_app(model, *, queue=4, seconds=20, **options):
    """What `serve` runs, for a client in this process."""
    from mcn_uima.server.app import make_app
    from mcn_uima.server.guard import Limits

    settings = RunSettings(model=model, device="cpu", **options)
    limits = Limits(token=None, body_mib=1, queue=queue, seconds=seconds)
    return make_app(load_linker(settings), settings, limits)


def limit_batches(monkeypatch, documents=BATCH_DOCUMENTS, size=BATCH_BYTES):
    """Make `annotate` end a batch after this many documents or bytes."""
    monkeypatch.setattr(batch, "BATCH_DOCUMENTS", documents)
    monkeypatch.setattr(batch, "BATCH_BYTES", size)


def watch_linker(monkeypatch, see):
    """Call `see` with the texts of each batch, before it is ranked."""
    rank = Linker.rank

    def watched(self, queries, *arguments, **options):
        see([query.text for query in queries])
        return rank(self, queries, *arguments, **options)

    monkeypatch.setattr(Linker, "rank", watched)


def watch_encoder(monkeypatch, see):
    """Call `see` before a CPU encodes texts, with them and the job: "build", "fit" or "link"."""
    from mcn_uima.encoders.onnx_bert import OnnxBert

    encode = OnnxBert.encode

    def watched(self, texts, *limit):
        see(texts, {(): "build", (None,): "link"}.get(limit, "fit"))
        return encode(self, texts, *limit)

    monkeypatch.setattr(OnnxBert, "encode", watched)
