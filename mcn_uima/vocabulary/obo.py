"""OBO ontologies, such as HPO, MONDO and the Disease Ontology."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.records import Concept, is_cui
from mcn_uima.text import squeeze

Term = dict[str, list[str]]

_EXACT_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s+EXACT\b(?!\s+obsolete_synonym)')
_XREF = re.compile(r"([^\s:]+):(\S+)")
_UMLS = re.compile(r"UMLS(_CUI)?")
# The sources whose codes the cTAKES dictionary writes, and how ontologies spell them.
_SCHEMES = {
    "SNOMEDCT_US": re.compile(r"SNOMEDCT(_US)?[_0-9]*|SCTID"),
    "RXNORM": re.compile(r"RXNORM|RXCUI"),
}


def read_obo(lines: Iterable[str]) -> Iterator[Concept]:
    concepts = map(_concept, _terms(lines))
    # Of the terms that will merge, one that means this CUI alone should give the preferred name.
    yield from sorted(concepts, key=lambda concept: any(map(is_cui, concept.alternate_ids)))


def _terms(lines: Iterable[str]) -> Iterator[Term]:
    for start, header, term in _stanzas(lines):
        if header != "[Term]" or "true" in term["is_obsolete"]:
            continue
        for tag in ("id", "name"):
            if len(term[tag]) != 1 or not _unescape(term[tag][0]):
                raise McnError(f"line {start}: this term needs exactly one `{tag}`.")
        yield term


def _stanzas(lines: Iterable[str]) -> Iterator[tuple[int, str, Term]]:
    from obonet.read import parse_tag_line  # slow: it imports networkx

    start, header = 1, ""
    tags: Term = defaultdict(list)
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith("["):
            yield start, header, tags
            start, header, tags = number, line.partition("!")[0].strip(), defaultdict(list)
        elif line.startswith("synonym:"):
            # obonet would take a `!` inside the quotes for the start of a comment.
            tags["synonym"].append(line.removeprefix("synonym:").strip())
        elif line and not line.startswith("!"):
            try:
                clause = parse_tag_line(line)
            except ValueError:
                raise McnError(f"line {number}: is not an OBO `tag: value` line.") from None
            tags[clause.tag].append(clause.value or "")
    yield start, header, tags


def _concept(term: Term) -> Concept:
    term_id = _unescape(term["id"][0])
    xrefs = [(m[1].upper(), m[2]) for m in map(_XREF.match, term["xref"]) if m]
    cuis = sorted({code for prefix, code in xrefs if _UMLS.fullmatch(prefix) and is_cui(code)})
    # Other scopes name something broader, narrower or merely related: another fact.
    synonyms = [_unescape(m[1]) for m in map(_EXACT_SYNONYM.match, term["synonym"]) if m]

    codes = [(term_id.partition(":")[0], term_id)] if ":" in term_id else []
    # With several CUIs, the file does not say which of them a code belongs to.
    if len(cuis) <= 1:
        for scheme, spelling in _SCHEMES.items():
            codes += [(scheme, code) for prefix, code in xrefs if spelling.fullmatch(prefix)]

    ids = (*cuis, term_id, *map(_unescape, term["alt_id"]))
    return Concept(
        id=ids[0],
        name=_unescape(term["name"][0]),
        synonyms=tuple(filter(None, synonyms)),
        codes=tuple(codes),
        alternate_ids=ids[1:],
    )


def _unescape(value: str) -> str:
    return squeeze(re.sub(r"\\(.)", lambda m: " " if m[1] in "ntW" else m[1], value))
