"""Which rows a build keeps, and the count of those that it does not."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass

from mcn_uima.errors import McnError
from mcn_uima.text import counted, listed

ENGLISH = "ENG"
ALL_LANGUAGES = "ALL"

_SILENT = {
    "source": "Only UMLS and OMOP files give sources.",
    "language": "Only UMLS files and OMOP's CONCEPT_SYNONYM give languages.",
    "tui": "No vocabulary here gives TUIs. In a UMLS release they are in MRSTY.RRF.",
    "domain": "Only OMOP's CONCEPT gives domains.",
}


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Named for `build`'s options. Values are in upper case, and none means no limit."""

    source: tuple[str, ...] = ()
    language: tuple[str, ...] = ()
    """None means English."""
    tui: tuple[str, ...] = ()
    domain: tuple[str, ...] = ()
    standard: bool = False
    keep_suppressed: bool = False

    def options(self) -> tuple[str, ...]:
        """As they would be typed."""
        return tuple(
            f"--{name.replace('_', '-')}" + ("" if value is True else f" {','.join(value)}")
            for name, value in asdict(self).items()
            if value
        )


class RowFilter:
    """Applies the filters to the rows of one file, and counts what becomes of them."""

    def __init__(self, filters: Filters) -> None:
        self.filters = filters
        self.unit = "row"
        self.read = self.named = 0
        self.only_describes = False
        """Whether the file is one that adds to concepts, and so need not name any."""
        self.dropped: Counter[str] = Counter()
        """By reason."""
        self.seen: defaultdict[str, set[str]] = defaultdict(set)
        """The values that each filter met."""
        self._wanted = {name: frozenset(getattr(filters, name)) for name in _SILENT}
        languages = frozenset(filters.language or [ENGLISH])
        self._wanted["language"] = frozenset() if ALL_LANGUAGES in languages else languages

    def wants(self, option: str, value: str) -> bool:
        self.seen[option].add(value)
        wanted = self._wanted[option]
        return not wanted or value.upper() in wanted

    def keeps(self, *reasons: tuple[bool, str]) -> bool:
        """Count a row under the first reason to drop it that holds. True if none does."""
        for holds, reason in reasons:
            if holds:
                self.dropped[reason] += 1
                return False
        return True

    def __str__(self) -> str:
        return f"{counted(self.read, self.unit)} read. {self.losses()}"

    def losses(self) -> str:
        reasons = ", ".join(f"{why} ({n:,})" for why, n in self.dropped.most_common() if n)
        return f"Dropped: {reasons or 'none'}."

    def values(self) -> str:
        """What the file has for a filter to choose from."""
        return "".join(f" Its {name}s: {listed(seen)}." for name, seen in self.seen.items())


def check_matched(filters: Filters, tallies: Collection[RowFilter], *options: str) -> None:
    """Each value must match, or a typing error would lose a whole source in silence."""
    for option in options:
        seen = {value for tally in tallies for value in tally.seen.get(option, ())}
        known = {value.upper() for value in seen}
        if option == "language":
            known |= {ENGLISH, ALL_LANGUAGES}  # a file that the default empties says so itself
        if unmatched := [value for value in getattr(filters, option) if value not in known]:
            choice = f"The values that exist: {listed(seen)}." if seen else _SILENT[option]
            raise McnError(f"--{option} {','.join(unmatched)} matches nothing. {choice}")
        if option == "domain" and filters.standard and not seen:
            raise McnError("--standard matches nothing. Only OMOP's CONCEPT marks such concepts.")
