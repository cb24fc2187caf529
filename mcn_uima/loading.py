"""Loading a model from a user's options: its folder, the site's tables and the device."""

import os
from collections.abc import Iterable
from pathlib import Path

from mcn_uima.corpora.abbreviations import read_abbreviations
from mcn_uima.corpora.overrides import read_overrides
from mcn_uima.device import choose_device
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import SiteTables
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.training.starter import STARTER, model_folder
from mcn_uima.training.upgrade import open_any_format

File = str | os.PathLike[str]
Files = File | Iterable[File] | None
"""One file, several or none."""


def read_site(model: Path, abbreviations: File | None, overrides: Files = None) -> SiteTables:
    paths = [overrides] if isinstance(overrides, str | os.PathLike) else overrides or ()
    return SiteTables(
        {} if abbreviations is None else read_abbreviations(Path(abbreviations)),
        read_overrides(list(map(Path, paths)), ConceptTable(model)),
    )


def open_model(
    model: File,
    threshold: float | None = None,
    abbreviations: File | None = None,
    overrides: Files = None,
    context: bool = True,
) -> Model:
    opened = open_any_format(model_folder(model), threshold, context=context)
    opened.site = read_site(opened.folder, abbreviations, overrides)
    if threshold is None and model != STARTER:  # the starter has a warning of its own
        opened.manifest.warn_of_threshold()
    return opened


def start_linker(model: Model, device: str, exact: bool = False) -> Linker:
    return Linker(model, choose_device(device), exact=exact)


def load_linker(
    model: File,
    device: str,
    threshold: float | None,
    abbreviations: File | None = None,
    overrides: Files = None,
    exact: bool = False,
    context: bool = True,
) -> Linker:
    opened = open_model(model, threshold, abbreviations, overrides, context)
    return start_linker(opened, device, exact)
