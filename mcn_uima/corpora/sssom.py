"""Reads an SSSOM mapping as a corpus: each subject's label is a mention of its object."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator

from mcn_uima.corpora.labelled import LabelledMention, digest_of, gold_ids
from mcn_uima.errors import McnError
from mcn_uima.files.tables import Table, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.messages import counted
from mcn_uima.records import Mention
from mcn_uima.uima.ctakes import CUILESS

log = logging.getLogger(__name__)

_SAME_MEANING = ("exactmatch", "equivalentclass", "sameas")
_NO_TERM = "notermfound"


def find_sssom_table(file: TextFile) -> Table | None:
    return Table.find(file, {"predicateid", "objectid"}.issubset)


def read_sssom(table: Table) -> Iterator[LabelledMention]:
    """Read the exact matches. Any other leads to a broader, narrower or related concept."""
    if "subjectlabel" not in table.headings:
        raise McnError("is SSSOM without the column `subject_label`, which holds the mentions.")
    objects: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    left_out = Counter[str]()
    for number, row in table.rows():
        is_exact = heading(row["predicateid"]).endswith(_SAME_MEANING)
        if not is_exact or heading(row.get("predicatemodifier", "")) == "not":
            left_out["that are no exact match"] += 1
        elif not (row["subjectlabel"] and row["objectid"]):
            left_out["with no subject_label or object_id"] += 1
        else:
            id_ = CUILESS.id if heading(row["objectid"]).endswith(_NO_TERM) else row["objectid"]
            objects[row.get("subjectid", ""), row["subjectlabel"]].setdefault(id_, number)
    for reason, count in left_out.items():
        log.warning("%s: left out, SSSOM rows %s: %s.", table.file, reason, counted(count, "row"))
    digest = digest_of(*table.file.lines())
    for (_, label), lines in objects.items():
        place = f"line {min(lines.values())}"
        yield LabelledMention(
            Mention(label), gold_ids(*lines), str(table.file), place, digest=digest
        )
