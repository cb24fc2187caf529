"""Reads OBO ontologies, such as HPO, MONDO and the Disease Ontology.

obonet parses each line. Its file reader is not used, since that gives no line numbers and builds
the whole graph.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import UMLS, is_cui
from mcn_uima.text import squeeze
from mcn_uima.vocabulary.entries import Edge, Entry, RowFilter

Term = dict[str, list[str]]

_STANZA = re.compile(r"\[(\w+)\]\s*(!.*)?")
_QUOTED = re.compile(r'(synonym|def):\s*"((?:[^"\\]|\\.)*+)"(.*)')
_EXACT = re.compile(r"\s+EXACT\b(?!\s+obsolete_synonym)")
_RELATED_LAY = re.compile(r"\s+RELATED\s+layperson\b")
_XREF = re.compile(r"([^\s:]+):(\S+)")
_NOT_EQUIVALENT = re.compile(r"MONDO:(relatedTo|mondoIs\w+ThanSource|directSiblingOf|otherHier)")
_UMLS = re.compile(r"UMLS(_CUI)?")
# The sources whose codes the cTAKES dictionary writes, and how ontologies spell them.
_SCHEMES = {
    "SNOMEDCT_US": re.compile(r"SNOMEDCT(_US)?[_0-9]*|SCTID"),
    "RXNORM": re.compile(r"RXNORM|RXCUI"),
}


def is_obo(file: TextFile) -> bool:
    return file.name.endswith(".obo") or any(
        line.startswith("format-version:") or line.strip() == "[Term]" for line in file.head
    )


def read_obo(_: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry | Edge]:
    """Read an ontology's terms, with their exact synonyms, CUIs, codes and parents."""
    row_filter.unit = "term"
    for start, kind, term, is_last in _stanzas(lines):
        if kind != "Term":
            continue
        row_filter.read += 1
        obsolete = "true" in term["is_obsolete"]
        # A term that is only imported from another ontology may have no name.
        for tag in ("id", "name") if term["name"] or (is_last and not obsolete) else ("id",):
            if len(term[tag]) != 1 or not _unescape(term[tag][0]):
                raise McnError(f"line {start}: this term needs exactly one `{tag}`.")
        id_ = _unescape(term["id"][0])
        if not obsolete:
            yield from (Edge(id_, _unescape(parent)) for parent in term["is_a"])
        elif len(term["replaced_by"]) == 1:
            old_ids = (id_, *map(_unescape, term["alt_id"]))
            yield Entry(_unescape(term["replaced_by"][0]), aliases=old_ids)
        if row_filter.keeps((obsolete, "obsolete"), (not term["name"], "with no name")):
            # A term with several CUIs spans related meanings, as vertigo does dizziness.
            kept_as = "synonym" if len(_cuis(term)) > 1 else "inexact synonym"
            term[kept_as] += term["related lay synonym"]
            row_filter.dropped["synonyms that are not EXACT"] += len(term["inexact synonym"])
            yield _entry(term)


def _stanzas(lines: Iterable[str]) -> Iterator[tuple[int, str, Term, bool]]:
    """Yield each stanza's first line number, its kind, its tags, and whether it is the last."""
    start, kind, released = 1, "", False
    tags: Term = defaultdict(list)
    for number, raw in enumerate(lines, 1):
        line = raw.strip()
        # A hand-written file may end without a line break. A published release never does.
        released |= line.startswith("data-version:")
        if released and line and not raw.endswith("\n"):
            raise McnError(f"line {number}: is cut off. If it is whole, end it with a line break.")
        if stanza := _STANZA.fullmatch(line):
            yield start, kind, tags, False
            start, kind, tags = number, stanza[1], defaultdict(list)
        elif line and not line.startswith("!"):
            tag, value = _clause(line, number)
            tags[tag].append(value)
    yield start, kind, tags, True


def _clause(line: str, number: int) -> tuple[str, str]:
    from obonet.read import parse_tag_line  # slow: it imports networkx

    # obonet would take a `!` inside the quotes for the start of a comment.
    if line.startswith(("synonym:", "def:")):
        if not (quoted := _QUOTED.fullmatch(line)):
            raise McnError(f"line {number}: is cut off, or its text is not in quotes.")
        if quoted[1] == "synonym" and _RELATED_LAY.match(quoted[3]):
            return "related lay synonym", quoted[2]
        # A synonym that is not EXACT names a broader, narrower or merely related concept.
        return quoted[1] if _EXACT.match(quoted[3]) else f"inexact {quoted[1]}", quoted[2]
    try:
        clause = parse_tag_line(line)
    except ValueError:
        raise McnError(f"line {number}: is not an OBO `tag: value` line.") from None
    loose = clause.tag == "xref" and _NOT_EQUIVALENT.search(clause.trailing_modifier or "")
    return "inexact xref" if loose else clause.tag, clause.value or ""


def _entry(term: Term) -> Entry:
    term_id, name = _unescape(term["id"][0]), _unescape(term["name"][0])
    xrefs, cuis = _xrefs(term), _cuis(term)

    codes = [(term_id.partition(":")[0], term_id)] if ":" in term_id else []
    if len(cuis) > 1:
        # The file says neither which CUI the term means, nor which CUI another code belongs to.
        codes += [(UMLS, cui) for cui in cuis]
    else:
        for scheme, spelling in _SCHEMES.items():
            codes += [(scheme, code) for prefix, code in xrefs if spelling.fullmatch(prefix)]

    return Entry(
        id=cuis[0] if len(cuis) == 1 else term_id,
        names=(name, *map(_unescape, term["synonym"])),
        preferred=name,
        codes=tuple(codes),
        alternate_ids=(term_id, *map(_unescape, term["alt_id"])),
        aliases=(term_id,),
    )


def _xrefs(term: Term) -> list[tuple[str, str]]:
    return [(match[1].upper(), match[2]) for match in map(_XREF.match, term["xref"]) if match]


def _cuis(term: Term) -> list[str]:
    xrefs = _xrefs(term)
    return sorted({code for prefix, code in xrefs if _UMLS.fullmatch(prefix) and is_cui(code)})


def _unescape(value: str) -> str:
    return squeeze(re.sub(r"\\(.)", lambda m: " " if m[1] in "ntW" else m[1], value))
