"""Maximum likelihood under a softmax, which fits both the ranker and the finder's span score."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.search import Floats


class Choices(NamedTuple):
    """The answers that some examples could have, end to end."""

    features: Floats
    """A row for each answer, and a column for each weight."""
    offsets: Floats
    """The log-odds that need no weight."""
    is_right: NDArray[np.bool_]
    starts: NDArray[np.int64]
    """Each example's first answer."""
    counts: Floats
    """How much each example counts."""


def likeliest(
    choices: Choices,
    start: Mapping[str, float],
    stiffness: Mapping[str, float],
    signs: Mapping[str, float],
) -> dict[str, float]:
    """The weights that make the right answers likeliest. `start` has them in the columns' order.

    Only those in `stiffness` move, and it says how firmly each is held near its start. A weight
    keeps the sign that it has in `signs`. So no mismatch is ever a gain, whatever the examples are.
    """
    from scipy.optimize import minimize  # slow to import

    if not len(choices.counts):
        return dict(start)
    _, offsets, is_right, starts, counts = choices
    free = [name for name in start if name in stiffness]
    weights, is_free = np.array(list(start.values())), np.isin(list(start), free)
    features, fixed = choices.features[:, is_free], choices.features @ weights + offsets
    sizes, firmness = np.diff(starts, append=len(fixed)), np.array([stiffness[n] for n in free])

    def loss(change: Floats) -> tuple[float, Floats]:
        log_odds = fixed + features @ change
        right = np.where(is_right, log_odds, -np.inf)
        log_all, log_right = (np.logaddexp.reduceat(x, starts) for x in (log_odds, right))
        errors = np.exp(log_odds - log_all.repeat(sizes)) - np.exp(right - log_right.repeat(sizes))
        total = counts @ (log_all - log_right) + firmness / 2 * change @ change
        return total, (errors * counts.repeat(sizes)) @ features + firmness * change

    bounds = [
        (-start[name] if signs[name] > 0 else None, -start[name] if signs[name] < 0 else None)
        for name in free
    ]
    weights[is_free] += minimize(loss, np.zeros(len(free)), jac=True, bounds=bounds).x
    return dict(zip(start, weights.tolist(), strict=True))
