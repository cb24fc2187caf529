"""What every vocabulary reader uses: the entries that it yields, and the filters of `build`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.messages import counted, listed, progress
from mcn_uima.uima.coding_schemes import Code, normal_code

ENGLISH = "ENG"
ALL_LANGUAGES = "ALL"
_MIN_BYTES_FOR_PROGRESS = 10**7
_WHERE_TO_FIND = {
    "source": "Only UMLS, RxNorm and OMOP files give sources.",
    "language": "Only UMLS, SNOMED CT and OMOP's CONCEPT_SYNONYM give languages.",
    "tui": "No vocabulary here gives TUIs. In a UMLS release they are in MRSTY.RRF.",
    "domain": "Only OMOP's CONCEPT gives domains.",
}


class Entry(NamedTuple):
    """What part of a vocabulary file says about one id. Every reader yields these.

    An id becomes a concept only if some entry gives it `names`. Other entries may add TUIs, codes
    or synonyms, so a reader never has to join its tables.
    """

    id: str
    names: tuple[str, ...] = ()
    preferred: str = ""
    rank: int = 0
    """Within a file, the entry with the lowest rank gives the preferred name."""
    synonyms: tuple[str, ...] = ()
    """More names, which are used only if another entry makes the id a concept."""
    tuis: tuple[str, ...] = ()
    codes: tuple[tuple[str, str], ...] = ()
    alternate_ids: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Alternate ids that certainly mean this concept. Their entries are merged into it."""
    current: bool = False
    """Whether the file says that this id is in use. Such an id is never merged as an alias."""
    deleted: bool = False
    """Whether the file says that this id is retired, and names no synonymous successor."""
    code_key: Code | None = None
    """The id as a source code, by which the entry joins the concept that has that code."""


def coded(id_: str, scheme: str, code: str, names: tuple[str, ...]) -> Entry:
    """A concept of a terminology's own release. It joins any other that has its code."""
    preferred = names[0] if names else ""
    return Entry(id_, names, preferred, codes=((scheme, code),), code_key=normal_code(scheme, code))


class Edge(NamedTuple):
    """A link of the hierarchy: the concept `id` is a kind of `parent`, or a product of it."""

    id: str
    parent: str
    source: str = ""
    """The source of UMLS that has the edge. Without one, it holds in all sources."""


def lines_with_progress(file: TextFile) -> Generator[str]:
    """Yield a file's lines, with a progress bar if it is large."""
    title, shown = f"Reading {file.parts[0].name}", file.size > _MIN_BYTES_FOR_PROGRESS
    with progress(title, shown, total=file.size, unit="B", unit_scale=True, leave=False) as bar:
        yield from file.lines(bar.update)


@dataclass(frozen=True, kw_only=True)
class Filters:
    """The values of `build`'s filter options. An empty filter keeps every row.

    All but those of `under` are in upper case.
    """

    source: tuple[str, ...] = ()
    language: tuple[str, ...] = ()
    """If empty, only English is kept."""
    tui: tuple[str, ...] = ()
    domain: tuple[str, ...] = ()
    standard: bool = False
    keep_suppressed: bool = False
    under: tuple[str, ...] = ()

    @classmethod
    def from_options(cls, options: Iterable[str]) -> Self:
        """The inverse of `options`."""
        values: dict[str, Any] = {}
        for name, _, words in (option.removeprefix("--").partition(" ") for option in options):
            values[name.replace("-", "_")] = tuple(words.split(",")) if words else True
        return cls(**values)

    def options(self) -> tuple[str, ...]:
        """The filters that are set, as command-line options."""
        return tuple(
            f"--{name.replace('_', '-')}" + ("" if value is True else f" {','.join(value)}")
            for name, value in asdict(self).items()
            if value
        )


class RowFilter:
    """Applies the filters to the rows of one file, and counts the rows read and dropped."""

    def __init__(self, filters: Filters) -> None:
        self.filters = filters
        self.unit = "row"
        self.read = 0
        self.named_entries = 0
        """How many of the file's entries give a concept names."""
        self.only_describes = False
        """Whether the file only adds to concepts that another file names, as MRSTY does."""
        self.dropped: Counter[str] = Counter()
        """How many were dropped for each reason."""
        self.seen: defaultdict[str, set[str]] = defaultdict(set)
        """For each filter, the values that occur in the file."""
        self._wanted = {name: frozenset(getattr(filters, name)) for name in _WHERE_TO_FIND}
        languages = frozenset(filters.language or [ENGLISH])
        self._wanted["language"] = frozenset() if ALL_LANGUAGES in languages else languages

    def wants(self, option: str, value: str) -> bool:
        """Whether a value passes the filter named `option`. Also records the value as seen."""
        self.seen[option].add(value)
        wanted = self._wanted[option]
        return not wanted or value.upper() in wanted

    def language_rank(self, language: str) -> int:
        """The first language of `--language` gives the preferred name, and failing that English."""
        order = (*self.filters.language, ENGLISH)
        return order.index(language) if language in order else len(order)

    def keeps(self, *reasons: tuple[bool, str]) -> bool:
        """Whether to keep a row. If not, it is counted under the first reason that applies."""
        for applies, reason in reasons:
            if applies:
                self.dropped[reason] += 1
                return False
        return True

    def __str__(self) -> str:
        return f"{counted(self.read, self.unit)} read. {self.describe_dropped()}"

    def describe_dropped(self) -> str:
        reasons = ", ".join(f"{why} ({n:,})" for why, n in self.dropped.most_common() if n)
        return f"Dropped: {reasons or 'none'}."

    def describe_seen(self) -> str:
        """List the values that each filter could have chosen from this file."""
        return "".join(f" Its {name}s: {listed(seen)}." for name, seen in self.seen.items())


def check_matched(filters: Filters, row_filters: Collection[RowFilter], *options: str) -> None:
    """Refuse a filter value that matches no row, so that a typo cannot silently drop a source."""
    for option in options:
        seen = {value for row_filter in row_filters for value in row_filter.seen.get(option, ())}
        known = {value.upper() for value in seen}
        if option == "language":
            known |= {ENGLISH, ALL_LANGUAGES}  # a file without English gets its own error
        if unmatched := [value for value in getattr(filters, option) if value not in known]:
            hint = f"The values that exist: {listed(seen)}." if seen else _WHERE_TO_FIND[option]
            raise McnError(f"--{option} {','.join(unmatched)} matches nothing. {hint}")
        if option == "domain" and filters.standard and not seen:
            raise McnError("--standard matches nothing. Only OMOP's CONCEPT marks such concepts.")
