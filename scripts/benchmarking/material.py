"""Mentions and documents: real ones where there are any, and else made on the spot."""

import gzip
import random
import string
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import quoteattr

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?><xmi:XMI xmlns:xmi="http://www.omg.org/XMI" '
    'xmlns:cas="http:///uima/cas.ecore" '
    'xmlns:textsem="http:///org/apache/ctakes/typesystem/type/textsem.ecore" xmi:version="2.0">'
    '<cas:NULL xmi:id="0"/>'
)


def mentions(data: Path | None, count: int) -> list[str]:
    """Distinct ones, in the order in which MedMentions first has them."""
    if data is None:
        return invented(count)
    with gzip.open(
        data / "corpora/medmentions/test-mentions.tsv.gz", "rt", encoding="utf-8"
    ) as file:
        return list(dict.fromkeys(line.split("\t")[1] for line in file))[:count]


def invented(count: int) -> list[str]:
    """To a tokenizer of letters they have 6 to 7 tokens on average, as real ones do."""
    draw, found = random.Random(0), dict[str, None]()
    while len(found) < count:
        length = draw.choice([2, 3, 3, 4, 4, 4, 5, 6, 9])
        found["".join(draw.choices(string.ascii_lowercase, k=length))] = None
    return list(found)


def note(texts: Sequence[str]) -> bytes:
    marks, at = [], 0
    for id_, text in enumerate(texts, 2):
        span = f'begin="{at}" end="{at + len(text)}"'
        marks.append(f'<textsem:SignSymptomMention xmi:id="{id_}" sofa="1" {span}/>')
        at += len(text) + 1
    whole = quoteattr(" ".join(texts))
    sofa = f'<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" sofaString={whole}/>'
    view = f'<cas:View sofa="1" members="{" ".join(map(str, range(2, len(texts) + 2)))}"/>'
    return f"{_HEAD}{''.join(marks)}{sofa}{view}</xmi:XMI>".encode()


def write_mentions(folder: Path, texts: Sequence[str], each: int) -> Path:
    """As notes of so many."""
    folder.mkdir()
    for start in range(0, len(texts), each):
        (folder / f"{start}.xmi").write_bytes(note(texts[start : start + each]))
    return folder


def write_notes(folder: Path, data: Path | None, copies: int) -> Path:
    """Copies of 30 notes, not gzipped."""
    if data is None:
        draw, texts = random.Random(0), invented(1_000)
        notes = [note(draw.choices(texts, k=91)) for _ in range(30)]
    else:
        paths = sorted((data / "xmi/ctakes3-mtsamples").glob("*.xmi.gz"))
        notes = [gzip.decompress(path.read_bytes()) for path in paths]
    folder.mkdir(exist_ok=True)
    for number, content in enumerate(notes * copies):
        (folder / f"{number:05}.xmi").write_bytes(content)
    return folder
