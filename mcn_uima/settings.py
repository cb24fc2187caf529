"""The settings of linking, which the command line, the server, Spark and `Normalizer` all share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from mcn_uima.uima.mention_types import DocumentSettings

File = str | os.PathLike[str]
Existing = Literal["revise", "replace", "skip"]
Cuiless = Literal["leave", "clear", "label"]
Nested = Literal["clear", "keep"]


@dataclass(kw_only=True, eq=False)
class RunSettings(DocumentSettings):
    """Which model links the mentions, and what is written for them.

    Each field is an option of `mcn-uima annotate`, whose help is in cli/options.py, and an argument
    of `Normalizer`. A new one that can change the output also goes into `settings_hash`. The fields
    for types and views come from `DocumentSettings`, which the corpus readers take too.
    """

    model: File = field(kw_only=False)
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
    find: bool = False

    def __post_init__(self) -> None:
        for name, kind in (("existing", Existing), ("cuiless", Cuiless), ("nested", Nested)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}")
        if self.find and self.standoff:
            raise ValueError("--standoff leaves the mentions alone, so it cannot go with --find.")
        if self.find and len(set(self.mention_types)) > 1:
            raise ValueError("--find adds mentions of one type, so it takes one --mention-type.")
        if not isinstance(self.overrides, str | os.PathLike | None):
            self.overrides = tuple(self.overrides)  # a generator can be read only once
        super().__post_init__()

    @property
    def override_files(self) -> list[Path]:
        """The files of `overrides`, which may be one file, several or none."""
        if isinstance(self.overrides, str | os.PathLike):
            return [Path(self.overrides)]
        return list(map(Path, self.overrides or ()))
