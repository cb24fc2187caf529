"""Which rows of the site's overrides a run applied, so that it can name those that it did not.

A mention's record holds its override's *number*: the row's place among all, sorted by case. Unlike
a line, that is the same in every run with the same settings hash. Unlike the case, it is no text.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from mcn_uima.linking.site_tables import Overrides
from mcn_uima.messages import printable
from mcn_uima.pipeline.batch import AnnotatedDocument
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.pipeline.policy import LEFT_ALONE, Outcome

_MAY_HAVE_AN_OVERRIDE = {Outcome.OVERRIDDEN, Outcome.SUPERSEDED, Outcome.NESTED, *LEFT_ALONE}
_LINES_SHOWN = 10


class OverrideNumbers:
    """Numbers the overrides of a run."""

    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._rows = [overrides.by_case[case] for case in sorted(overrides.by_case)]
        self._numbers = {(row.file, row.line): number for number, row in enumerate(self._rows)}

    def __len__(self) -> int:
        return len(self._rows)

    def records_of(self, document: AnnotatedDocument) -> list[MentionRecord]:
        """The document's records, with the number of each override that applied."""
        records = list(document.records)
        for index, result in enumerate(document.results if self._rows else ()):
            is_possible = result.outcome in _MAY_HAVE_AN_OVERRIDE
            if is_possible and (row := self._overrides.find(result.mention)):
                records[index] = records[index]._replace(override=self._numbers[row.file, row.line])
        return records

    def unused_lines(self, used: Collection[int | None]) -> dict[str, list[int]]:
        """For each file, the lines of the overrides that do not have one of these numbers."""
        lines = defaultdict(list)
        for file, line in sorted(
            row for row, number in self._numbers.items() if number not in used
        ):
            lines[printable(file)].append(line)
        return lines


def describe_lines(lines_by_file: dict[str, list[int]]) -> Iterator[str]:
    for file, lines in lines_by_file.items():
        more = f" and {len(lines) - _LINES_SHOWN:,} more" if len(lines) > _LINES_SHOWN else ""
        numbers = ", ".join(map(str, lines[:_LINES_SHOWN]))
        yield f"  {file}: line{'s' * (len(lines) > 1)} {numbers}{more}"
