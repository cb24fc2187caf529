"""The NT-softmax of Xu and Miller (2022), for linking, fitting and gradient training alike.

With s_i the score of concept i, and the constant s_0 as the score of CUI-less:

    P(i | mention) = exp(s_i / temperature) / sum over j = 0..n of exp(s_j / temperature)
"""

from mcn_uima.compute.arrays import Array, Arrays


def nt_log_softmax(
    arrays: Arrays, scores: Array, cuiless_scores: Array, temperature: float | Array
) -> Array:
    """Log probabilities, from scores of mentions by concepts. CUI-less is the last column."""
    all_scores = arrays.xp.concatenate([scores, cuiless_scores[:, None]], axis=1)
    return arrays.log_softmax(all_scores / temperature)
