"""The settings of linking, which the command line, the server, Spark and `Normalizer` all share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from mcn_uima.uima.mention_types import DocumentSettings

File = str | os.PathLike[str]
Existing = Literal["revise", "replace", "skip"]
Cuiless = Literal["leave", "clear", "label"]
Nested = Literal["clear", "keep"]


@dataclass(kw_only=True)
class RunSettings(DocumentSettings):
    """Which model links the mentions, and what is written for them.

    Each field is an option of `mcn-uima annotate`, whose help is in cli/options.py, and a keyword
    argument of `Normalizer`. A new one that can change the output also goes into `settings_hash`.
    """

    model: File
    """A model folder, or the word "starter"."""
    device: str = "auto"
    exact: bool = False
    threshold: float | None = None
    """None is the model's own."""
    abbreviations: File | None = None
    overrides: File | Iterable[File] | None = None
    context: bool = True
    existing: Existing = "revise"
    cuiless: Cuiless = "leave"
    nested: Nested = "clear"

    def __post_init__(self) -> None:
        for name, kind in (("existing", Existing), ("cuiless", Cuiless), ("nested", Nested)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}")
        given = self.overrides or ()
        files = (given,) if isinstance(given, str | os.PathLike) else tuple(given)
        self.overrides = self.override_files = files
        super().__post_init__()
