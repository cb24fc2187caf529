"""Reader for a Usagi export as a corpus: each approved source term is a labelled mention."""

import logging
from collections.abc import Iterator

from mcn_uima.corpora.labelled import LabelledMention, digest_of
from mcn_uima.files.delimited import Header
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import Mention
from mcn_uima.text import counted
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.vocabulary.usagi import UNMAPPED, approved_terms

log = logging.getLogger(__name__)


def read_usagi(file: TextFile, header: Header) -> Iterator[LabelledMention]:
    terms, left_out = approved_terms(file.lines(), header)
    for reason, count in left_out.items():
        log.warning("%s: left out, Usagi rows %s: %s.", file, reason, counted(count, "row"))
    digest = digest_of(*file.lines())
    for name, line, concepts in terms:
        ids = tuple(concept_id for concept_id in concepts if concept_id != UNMAPPED) or (
            CUILESS.id,
        )
        yield LabelledMention(Mention(name), ids, str(file), f"line {line}", digest=digest)
