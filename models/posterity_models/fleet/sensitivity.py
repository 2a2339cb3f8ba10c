"""How a level's effect on size grows with the other groups' effects.

Business trips do not add a fixed share to every region: they add most in large ones. So each level
gets a slope on the summed effects of a member's other groups (Finlay and Wilkinson 1963), fitted to
what the additive hierarchy leaves over. It sharpens the size of a new member.
"""

import numpy as np

from posterity_models.arrays import Floats, Ints

_SCALES = np.geomspace(0.01, 0.6, 25)[:, None]  # Candidates for the sd of a term's slopes.
_EVIDENCE = 2.0  # In log likelihood; a term that gains less gets no slopes.


def learn(effects: Floats, rows: Ints, left: Floats, variance: Floats) -> tuple[Floats, float]:
    """Each level's slope and its sd, (level, 2); and the share of the own effects' sd that remains.

    `effects` are the levels' mean effects, centred in each term, and `rows` is (term, member).
    `left` is each member's size less the additive prediction, and has this `variance`.
    """
    slopes, before = np.zeros((len(effects), 2)), (left**2 / variance).sum()
    for levels in rows:
        others = effects[rows].sum(axis=0) - effects[levels]
        pull = np.bincount(levels, others * left / variance, len(effects))
        precision = np.bincount(levels, others**2 / variance, len(effects)) + _SCALES**-2
        gains = 0.5 * (pull**2 / precision - np.log(precision * _SCALES**2)).sum(axis=1)
        if gains.max() > _EVIDENCE:
            best = precision[gains.argmax()]
            slopes[levels] = np.column_stack([pull / best, best**-0.5])[levels]
            left = left - slopes[levels, 0] * others
    return slopes, float(np.sqrt((left**2 / variance).sum() / before)) if before else 1.0
