"""The options for reading a labelled corpus."""

from dataclasses import dataclass, field
from pathlib import Path

from mcn_uima.files.text_file import TextFile
from mcn_uima.uima.config import AnnotationConfig


@dataclass(frozen=True, kw_only=True)
class CorpusConfig:
    """The options for reading a labelled corpus. `config` is for its XMI files."""

    config: AnnotationConfig = field(default_factory=AnnotationConfig)
    entity_types: tuple[str, ...] = ()
    notes: tuple[Path, ...] = ()
    annotator: str | None = None
    encoding: str = TextFile.encoding
    unlabelled_is_cuiless: bool = False
    unknown_is_cuiless: bool = False
