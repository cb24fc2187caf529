"""Writes generated Markdown tables into a page of the docs."""

import re
from collections.abc import Iterable, Mapping

from mcn_uima import McnError


def with_tables(page: str, tables: Mapping[str, str]) -> str:
    """Put each table below the comment that names it, in place of the one there."""
    for name, table in tables.items():
        above, marker, below = page.partition(f"<!-- table: {name} -->\n")
        if not marker:
            raise McnError(f"benchmarks.md has no place for the table {name}.")
        page = f"{above}{marker}{table}\n" + re.sub(r"\A(\|.*\n)*", "", below)
    return page


def markdown_table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
