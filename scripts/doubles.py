"""KJIT at a factor that can only be simulated: a game of doubles, which joins four skills.

The game has no formula for its chance of being won, so there is nothing for quadrature to sum.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from budgetfx import KJIT, Gaussian
from budgetfx.core.arrays import Array
from scripts.common import show

PLAYERS, GAMES, RALLIES, PARTICLES = 100, 3_000, 9, 50_000


def first_pair_wins(skills: Array, rng: np.random.Generator) -> Array:
    """Skills are 4 x games. The weaker partner is played on more, and a lead breeds confidence."""
    pairs = skills.reshape(2, 2, -1)
    edge, lead = np.subtract(*(0.7 * pairs.min(axis=1) + 0.3 * pairs.max(axis=1))), 0
    for _ in range(RALLIES):
        lead = lead + np.sign(0.5 * edge + 0.15 * lead + rng.standard_normal(len(edge)))
    return lead > 0


def by_simulation(*four: Gaussian, won: bool, rng: np.random.Generator) -> Gaussian:
    """The first player's new belief: their skill in the simulated games that ended alike."""
    means, variances = np.array([(one.mean, one.variance) for one in four]).T[..., None]
    drawn = rng.standard_normal((4, PARTICLES))
    kept = drawn[0, first_pair_wins(means + variances**0.5 * drawn, rng) == won]
    return Gaussian(
        four[0].mean + four[0].variance ** 0.5 * kept.mean(), four[0].variance * kept.var()
    )


def league(updates: dict[bool, Callable[..., Gaussian]]) -> dict[str, float]:
    rng, started = np.random.default_rng(2), time.process_time()
    skills, beliefs = rng.standard_normal(PLAYERS), [Gaussian(0, 1)] * PLAYERS
    for _ in range(GAMES):
        players = rng.choice(PLAYERS, 4, replace=False)
        won, before = first_pair_wins(skills[players, None], rng)[0], [beliefs[i] for i in players]
        for seat, player in enumerate(players):  # seat ^ 1 is the partner
            beliefs[player] = updates[won == (seat < 2)](*(before[seat ^ i] for i in range(4)))
    ratings = np.array([belief.mean for belief in beliefs])
    return {"error": np.std(ratings - skills), "seconds": time.process_time() - started}


def main() -> None:
    rng = np.random.default_rng(1)
    oracles = {won: partial(by_simulation, won=won, rng=rng) for won in (True, False)}
    # Wide kernels, chosen on another league: in four dimensions the defaults need too many answers.
    learners = {
        won: KJIT(oracle, to=0, width=4, outer_width=1.5) for won, oracle in oracles.items()
    }
    rows = {"KJIT": league(dict(learners)), "simulation": league(dict(oracles))}
    asked = [sum(learner.queries for learner in learners.values()), 4 * GAMES]
    show("Error of the final ratings, whose sd is 1", pd.DataFrame(rows).T.assign(asked=asked))


if __name__ == "__main__":
    main()
