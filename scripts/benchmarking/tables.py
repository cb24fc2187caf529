"""The lines of Markdown tables."""

from collections.abc import Iterator

Lines = Iterator[str]


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*cells: str) -> str:
    return f"\n{row(*cells)}\n{'|---' * len(cells)}|"
