"""Facts about all the ids of an XMI file, read from its bytes instead of its tree, for speed."""

import re
from collections import Counter
from itertools import chain

JAVA_INT_LIMIT = 2**31

# The high bytes are for the two line ends that XML 1.1 adds to white space.
_ID_ATTRIBUTE = re.compile(rb""":id[\s\x80-\xff]*+=[\s\x80-\xff]*+["']([0-9]{0,10}+)""")
_NUMBER = re.compile("[0-9]{1,10}")


class IdIndex:
    """Says whether a file's ids are unique and how often one occurs, and gives out new ids.

    Bytes cannot tell an id from a look-alike, such as one in a comment. So every answer errs on the
    safe side: an id may be counted too often, but is never missed.
    """

    def __init__(self, source: bytes) -> None:
        """`source` comes from `xml.searchable_bytes`."""
        self._source = source
        ids = _ID_ATTRIBUTE.findall(source)
        self.are_unique = len(set(ids)) == len(ids)
        """If this is false, they may still be unique, and only the tree can tell."""
        highest = min(max(map(int, filter(None, ids)), default=0), JAVA_INT_LIMIT)
        self._candidates = map(str, chain(range(highest + 1, JAVA_INT_LIMIT), range(1, highest)))
        self._counts: dict[tuple[str, int], Counter[bytes]] = {}

    def occurrences(self, id_: str) -> int:
        """How often an id stands anywhere in the file as a whole number. 0 if it is no number."""
        # Few of a file's numbers share an id's first digit and length, and the ids that are asked
        # about lie close together. So one or two fast searches replace a count of every number.
        group = id_[:1], len(id_)
        if group not in self._counts:
            if not _NUMBER.fullmatch(id_):
                return 0
            pattern = f"{id_[0]}(?<![0-9].)[0-9]{{{len(id_) - 1}}}(?![0-9])"
            self._counts[group] = Counter(re.findall(pattern.encode(), self._source))
        return self._counts[group].get(id_.encode(), 0)

    def new_id(self) -> str:
        """An id that is nowhere in the file, so that no dangling reference starts to resolve."""
        while self.occurrences(id_ := next(self._candidates)):
            pass
        return id_
