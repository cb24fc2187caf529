"""PubTator files, as NCBI Disease and BC5CDR come."""

import re
from collections.abc import Iterator

from mcn_uima.corpora.labelled import LabelledMention, digest_of, gold_ids
from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import Mention
from mcn_uima.text import squeeze

_PASSAGE = re.compile(r"([^\s|]+)\|([ta])\|(.*)")


def is_pubtator(head: list[str]) -> bool:
    return any(match[2] == "t" for line in head if (match := _PASSAGE.match(line)))


def read_pubtator(file: TextFile) -> Iterator[LabelledMention]:
    name, text, digest = None, "", ""
    for number, line in enumerate(file.lines(), 1):
        cells = list(map(squeeze, line.split("\t")))
        if passage := _PASSAGE.match(line):
            text = f"{text} {passage[3]}" if passage[2] == "a" else passage[3]
            name, digest = passage[1], digest_of(text)
        elif not any(cells) or (name is None and len(cells) == 1):
            continue  # between documents, or a title above the first
        elif len(cells) >= 4 and not cells[1].isdecimal() and not cells[2].isdecimal():
            continue  # a relation
        elif len(cells) < 5 or not (cells[1].isdecimal() and cells[2].isdecimal() and cells[3]):
            raise McnError(
                f"line {number}: is not a PubTator mention: document, start, end, text, type and "
                "id, between tabs."
            )
        elif cells[0] != name:
            raise McnError(f"line {number}: does not follow the title of its own document.")
        else:
            mention = Mention(cells[3], cells[4], text)
            yield LabelledMention(
                mention, gold_ids(*cells[5:6]), str(file), f"line {number}", name, digest
            )
