"""Reader for PubTator, the format of NCBI Disease, BC5CDR and MedMentions."""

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
    """Read the mentions of a file, with their documents' texts."""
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
            mention = _mention(cells[3], cells[4], text, int(cells[1]), int(cells[2]))
            yield LabelledMention(
                mention, gold_ids(*cells[5:6]), str(file), f"line {number}", name, digest
            )


def _mention(text: str, mention_class: str, document: str, begin: int, end: int) -> Mention:
    """Make a mention, which keeps its offsets only if its text stands there."""
    # NCBI Disease leaves out the quotation marks inside a mention.
    covered, expected = (re.sub(r"\W", "", words).lower() for words in (document[begin:end], text))
    if begin < end <= len(document) and covered == expected:
        return Mention(text, mention_class, document, begin, end)
    return Mention(text, mention_class, document)
