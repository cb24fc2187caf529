"""Joins a site's rows that are keyed by a source code to the concepts that have those codes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from mcn_uima.text import counted
from mcn_uima.uima.coding_schemes import normal_code

Code = tuple[str, str]
"""A coding scheme and a code, from `normal_code`. The scheme is empty if the table names none."""

_SNOMED = "snomed"
_SHORTEST_SNOMED_CODE = 6


class CodeJoins:
    """Finds the concept for each row's code. Add all rows, then all concepts, and then `resolve`.

    A plain number without a scheme may be a SNOMED CT code, or a site's own id that equals one by
    chance. So such numbers join only if at least half of those in their file are SNOMED CT codes.
    """

    def __init__(self) -> None:
        self._rows: set[tuple[str, Code, int | None]] = set()
        """Each id, its code, and for a plain number its file."""
        self._concepts: dict[Code, set[str]] = {}
        self._numbers: dict[int, set[str]] = defaultdict(set)
        self._shared: set[str] = set()
        self._doubtful: set[str] = set()
        self.targets: dict[str, str] = {}
        """The id of the concept that each row's id joins."""

    def add_row(self, file: int, id_: str, code: Code) -> None:
        if code[0]:
            self._rows.add((id_, code, None))
        elif id_.isdecimal():
            self._numbers[file].add(id_)
            if len(id_) < _SHORTEST_SNOMED_CODE:
                return
            self._rows.add((id_, code := (_SNOMED, id_), file))
        self._concepts.setdefault(code, set())

    def add_concept(self, id_: str, codes: Iterable[tuple[str, str]]) -> None:
        for code in codes:
            if (ids := self._concepts.get(normal_code(*code))) is not None:
                ids.add(id_)

    def resolve(self) -> dict[str, str]:
        known = Counter(file for _, code, file in self._rows if self._concepts[code])
        targets: dict[str, set[str]] = defaultdict(set)
        for id_, code, file in self._rows:
            concepts = self._concepts[code]
            if not concepts or id_ in concepts:
                continue
            if file is None or 2 * known[file] >= len(self._numbers[file]):
                targets[id_] |= concepts
            else:
                self._doubtful.add(id_)
        self._shared = {id_ for id_, concepts in targets.items() if len(concepts) > 1}
        self.targets = {id_: min(targets[id_]) for id_ in targets.keys() - self._shared}
        return self.targets

    def report(self) -> Iterator[str]:
        if self.targets:
            first = min(self.targets)
            yield (
                f"Joined by source code: {counted(len(self.targets), 'id')}, such as {first} to "
                f"{self.targets[first]}."
            )
        if self._shared:
            yield (
                f"Not joined, since several concepts have the code: "
                f"{counted(len(self._shared), 'id')}, such as {min(self._shared)}. To choose one, "
                "give the row its CUI."
            )
        if self._doubtful:
            yield (
                f"Not joined, since most numbers in the table are no SNOMED CT codes: "
                f"{counted(len(self._doubtful), 'id')}, such as {min(self._doubtful)}. If they "
                "are meant as codes, add the column `coding scheme`."
            )
