"""What a producer says of a mention beside its concept, such as that it is negated."""

from collections.abc import Callable
from typing import NamedTuple

_FLAGS = {"1": True, "0": False, "true": True, "false": False}
_NEGATED = {"-1": True, "1": False}  # 0 is the polarity that no component has set


class Assertion(NamedTuple):
    """None is where the document does not say."""

    negated: bool | None = None
    uncertain: bool | None = None
    conditional: bool | None = None
    generic: bool | None = None
    subject: str | None = None
    history: bool | None = None


def read_assertion(feature: Callable[[str, str], str]) -> Assertion:
    """From cTAKES's features or CLAMP's. `feature` takes a name and a default."""
    if clamp := feature("assertion", "").lower():
        # Any other value, such as "possible", must not pass for a plain fact.
        return Assertion(negated=clamp == "absent", uncertain=clamp not in ("present", "absent"))
    return Assertion(
        negated=_NEGATED.get(feature("polarity", "")),
        uncertain=_FLAGS.get(feature("uncertainty", "")),
        conditional=_FLAGS.get(feature("conditional", "")),
        generic=_FLAGS.get(feature("generic", "")),
        subject=feature("subject", "") or None,
        history=_FLAGS.get(feature("historyOf", "")),
    )
