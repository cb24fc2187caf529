"""Filters the labels that come from the review page's downloads, so that only settled ones stay."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcn_uima.corpora.labelled import Gold
from mcn_uima.corpora.overrides import OverrideRow, case_of_row, standing_rows
from mcn_uima.corpora.table import UNDECIDED, find_label_table, read_label_rows
from mcn_uima.errors import McnError
from mcn_uima.files.documents import is_hidden, walk
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.site_tables import Case, case_of
from mcn_uima.messages import counted

log = logging.getLogger(__name__)

_DOWNLOAD_HEADINGS = {"occurrencekey", "decidedat"}


def settled_golds(golds: list[Gold], corpora: Sequence[Path], encoding: str) -> list[Gold]:
    """The corpora's golds, less the decisions that others replace or dispute."""
    rows = [row for file in _tables(corpora, encoding) for row in _decisions(file)]
    by_case = standing_rows(rows)
    standing = [row for each in by_case.values() for row in each]
    replaced, disputed = _places(rows) - _places(standing), _places(list(_disputed(by_case)))
    for places, reason in (
        (replaced, "that later decisions replace"),
        (disputed, "on which reviewers disagree, until that is settled on the review page"),
    ):
        kept = [gold for gold in golds if (gold.labelled.file, gold.labelled.place) not in places]
        if len(kept) < len(golds):
            log.warning("Left out: %s %s.", counted(len(golds) - len(kept), "row"), reason)
        golds = kept
    if not golds:
        raise McnError(f"{', '.join(map(str, corpora))}: has no settled decision to learn from.")
    return golds


def _tables(corpora: Sequence[Path], encoding: str) -> Iterator[TextFile]:
    for top in corpora:
        for path in walk(top) if top.is_dir() else [top]:
            file = TextFile((path,), encoding, errors="replace", is_streamed=False)
            if path == top:
                is_table = file.name.endswith((".csv", ".tsv", ".txt"))
            else:  # in a folder, a `.txt` file is mostly a note
                is_table = file.name.endswith((".csv", ".tsv")) and not is_hidden(path.name)
            if is_table:
                yield file


def _decisions(file: TextFile) -> Iterator[OverrideRow]:
    """The rows of a download. Any other corpus may well give one text several labels."""
    with file.named_in_errors():
        if (table := find_label_table(file)) and _DOWNLOAD_HEADINGS & set(table.headings):
            for row in read_label_rows(file, as_overrides=True):
                ids = row.labelled.ids
                answer = ids[0] if len(ids) == 1 else row.cells["id"]
                yield OverrideRow(row, case_of_row(file, row), answer, None)


def _disputed(by_case: dict[Case, list[OverrideRow]]) -> Iterator[OverrideRow]:
    """Every side of the disagreements that the review page shows."""
    for rows in by_case.values():
        if own := [row for row in rows if not row.is_withdrawal]:
            sides = own + _rivals_in_scope(
                own, by_case.get(case_of(own[0].row.labelled.mention), [])
            )
            if len({row.answer for row in sides}) > 1:
                yield from sides


def _rivals_in_scope(own: list[OverrideRow], of_text: list[OverrideRow]) -> list[OverrideRow]:
    """The text's rows that dispute a mention's own. An exception made knowingly disputes none."""
    first = own[0]
    if not first.row.cells.get("occurrence") or first.answer == UNDECIDED:
        return []
    rivals = [r for r in of_text if _is_dated(r) and r.answer not in (first.answer, UNDECIDED)]
    is_known = any(a.has_seen(b) or b.has_seen(a) for a in own for b in rivals)
    return rivals if all(map(_is_dated, own)) and not is_known else []


def _is_dated(each: OverrideRow) -> bool:
    return bool(each.row.cells.get("decided at"))


def _places(rows: Sequence[OverrideRow]) -> set[tuple[str, str]]:
    return {(each.row.labelled.file, each.row.labelled.place) for each in rows}
