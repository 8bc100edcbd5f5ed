"""KJIT learns the two-player skill update over a simulated league, with TrueSkill as its oracle."""

from collections.abc import Callable

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.display.canvas import BLUE, GREY
from budgetfx.online.kjit import KJIT
from budgetfx.online.messages import Gaussian
from budgetfx.online.oracles import skill_update
from scripts.common import panels

PLAYERS, MATCHES, PRIOR = 400, 10_000, Gaussian(25, (25 / 3) ** 2)


def league(update: Callable[[Gaussian, Gaussian], Gaussian]) -> Array:
    """Return each player's rating after the same matches."""
    rng = np.random.default_rng(0)
    skills, beliefs = rng.normal(PRIOR.mean, PRIOR.variance**0.5, PLAYERS), [PRIOR] * PLAYERS

    def mirrored(belief: Gaussian) -> Gaussian:
        return Gaussian(2 * PRIOR.mean - belief.mean, belief.variance)

    for _ in range(MATCHES):
        pair = rng.choice(PLAYERS, 2, replace=False)
        second, first = pair[np.argsort(rng.normal(skills[pair], 25 / 6))]
        winner, loser = beliefs[first], beliefs[second]
        beliefs[first] = update(winner, loser)
        # With the scale turned over, the loser has won.
        beliefs[second] = mirrored(update(mirrored(loser), mirrored(winner)))
    return np.array([belief.mean for belief in beliefs])


def main() -> None:
    learner, queries, divergences = KJIT(skill_update, to=0), [0], []

    def watched(winner: Gaussian, loser: Gaussian) -> Gaussian:
        belief = learner(winner, loser)
        assert isinstance(belief, Gaussian)
        if learner.queries == queries[-1]:
            divergences.append(skill_update(winner, loser).kl(belief))
        queries.append(learner.queries)
        return belief

    learned, exact = league(watched), league(skill_update)
    gap = np.sqrt(np.mean((learned - exact) ** 2))
    print(f"asked {learner.queries} of {learner.calls} updates, the first 300 included")
    print(f"mean ln KL {np.log(divergences).mean():.2f}, largest KL {max(divergences):.2g}")
    print(f"ratings differ by {gap:.3f} RMS, sd {exact.std():.1f}")
    with panels("skill-update", 2) as (left, right):
        left.plot(np.arange(1, len(queries)), queries[1:], color=BLUE)
        left.set(title="Oracle calls", xlabel="updates", ylabel="calls so far", ylim=(0, None))
        left.locator_params(axis="x", nbins=5)
        right.axline((25, 25), slope=1, color=GREY, linewidth=1)
        right.plot(exact, learned, ".", color=BLUE, markersize=3)
        right.set(title="Final ratings", xlabel="by TrueSkill", ylabel="by KJIT")


if __name__ == "__main__":
    main()
