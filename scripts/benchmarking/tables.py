"""Markdown tables, and writing them into the marked places of a page."""

import re
from collections.abc import Iterable, Mapping, Sequence

Tables = dict[str, str]
"""Markdown tables, by name."""


def table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    lines = [
        f"| {' | '.join(cell if isinstance(cell, str) else f'{cell:,}' for cell in cells)} |"
        for cells in (header, *rows)
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def table_of_columns(corner: str, columns: Mapping[str, Mapping[str, str]]) -> str:
    """A table from each column's cells, by their row's label. A missing cell is a dash."""
    labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    rows = ([label, *(cells.get(label, "-") for cells in columns.values())] for label in labels)
    return table([corner, *columns], rows)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share * 100:.1f}"


def percent_of(part: int, whole: int) -> str:
    return percent(part / whole if whole else None)


def with_interval(share: float | None, interval: Sequence[float] | None) -> str:
    return percent(share) + (f" ({' to '.join(map(percent, interval))})" if interval else "")


def with_blocks(page: str, blocks: Mapping[str, str]) -> str:
    """The page with each block in place of the lines below its `<!-- table: NAME -->`.

    A block ends at the next blank line. Blocks that the page has no marker for are left out.
    """

    def rewritten(match: re.Match[str]) -> str:
        return f"{match[1]}{blocks[match[2]]}\n" if match[2] in blocks else match[0]

    return re.sub(r"(<!-- table: (\S+) -->\n)(?:.+\n)*", rewritten, page)
