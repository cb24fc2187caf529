"""A user's choices of how corpora are read."""

from dataclasses import dataclass, field
from pathlib import Path

from mcn_uima.files.text_file import TextFile
from mcn_uima.uima.config import AnnotationConfig


@dataclass(frozen=True, kw_only=True)
class CorpusConfig:
    config: AnnotationConfig = field(default_factory=AnnotationConfig)
    entity_types: tuple[str, ...] = ()
    notes: tuple[Path, ...] = ()
    encoding: str = TextFile.encoding
    unlabelled_is_cuiless: bool = False
    unknown_is_cuiless: bool = False
