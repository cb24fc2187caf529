"""What every reader yields."""

from typing import NamedTuple


class Entry(NamedTuple):
    """What a row, a term or a run of rows says about one id. The entries of an id merge.

    An id becomes a concept only if an entry gives it `names`. The other fields describe it, so a
    reader never has to join its tables.
    """

    id: str
    names: tuple[str, ...] = ()
    preferred: str = ""
    rank: int = 0
    """Within a file, the lowest rank's `preferred` wins."""
    synonyms: tuple[str, ...] = ()
    """More names, should the id become a concept."""
    tuis: tuple[str, ...] = ()
    codes: tuple[tuple[str, str], ...] = ()
    alternate_ids: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """Alternate ids that surely mean this concept, so that their own entries merge into it."""
    current: bool = False
    """Whether the file vouches that this id is in use, and so is nobody's alias."""
