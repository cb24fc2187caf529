"""A run over many files, a pool of documents at a time."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from mcn_uima.errors import DocumentError
from mcn_uima.pipeline.annotate import annotate
from mcn_uima.pipeline.files import open_document, write_document
from mcn_uima.pipeline.rules import Rules
from mcn_uima.pipeline.summary import Summary
from mcn_uima.pipeline.survey import Survey
from mcn_uima.text import counted
from mcn_uima.uima.profile import Profile
from mcn_uima.uima.xmi_document import XmiDocument

if TYPE_CHECKING:
    from mcn_uima.model.linker import Linker

log = logging.getLogger(__name__)

# A pool is linked once it reaches either limit. Parsed, XMI takes many times its size.
_POOL_BYTES = 8 * 2**20
_POOL_DOCUMENTS = 256


@dataclass
class _Pool:
    paths: list[tuple[Path, Path]] = field(default_factory=list)
    documents: list[XmiDocument] = field(default_factory=list)
    size: int = 0


def annotate_corpus(
    paths: Iterable[tuple[Path, Path]], linker: "Linker", rules: Rules, profile: Profile
) -> Summary:
    """Annotate each source into its target. A bad document is logged, and the run goes on."""
    summary, survey, pool = Summary(), Survey(profile), _Pool()
    for source, target in paths:
        try:
            with open_document(source) as file:
                data = file.read()
            pool.documents.append(XmiDocument(data, profile))
        except DocumentError as error:
            if stale := target.is_file():
                target.unlink()  # an earlier run's output must not pass for this one's
            log.error(
                "%s: %s%s", source, error, " Its earlier output was removed." if stale else ""
            )
            summary.failed += 1
            continue
        survey.add(pool.documents[-1])
        pool.paths.append((source, target))
        pool.size += len(data)
        if pool.size >= _POOL_BYTES or len(pool.documents) >= _POOL_DOCUMENTS:
            _finish(pool, linker, rules, profile, summary)
            pool = _Pool()
    _finish(pool, linker, rules, profile, summary)
    for warning in survey.warnings():
        log.warning("%s", warning)
    return summary


def _finish(
    pool: _Pool, linker: "Linker", rules: Rules, profile: Profile, summary: Summary
) -> None:
    done = annotate(pool.documents, linker, rules, profile.candidates)
    for (source, target), document, results in zip(pool.paths, pool.documents, done, strict=True):
        write_document(target, document.to_bytes())
        summary.add(results)
        if faults := [result.fault for result in results if result.fault]:
            log.warning(
                "%s: %s Left alone: %s.", source, faults[0], counted(len(faults), "mention")
            )
