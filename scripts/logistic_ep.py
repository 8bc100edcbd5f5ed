"""EP for logistic regression with KJIT at the link: 30 simulated problems, then four UCI sets."""

import argparse
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.special import expit

from budgetfx.core.arrays import Array
from budgetfx.display.canvas import BLUE, GREY, ORANGE
from budgetfx.online.kjit import KJIT
from budgetfx.online.logistic_ep import logistic_ep
from budgetfx.online.oracles import logistic_by_quadrature, logistic_by_sampling
from scripts.common import panels, public_file

Case = tuple[str, Array, Array, Array, Array]  # a name, then training and test inputs and labels
SAMPLER = partial(logistic_by_sampling, rng=np.random.default_rng(1))


def simulated() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for number in range(30):
        inputs = rng.standard_normal((10_300, 20))
        labels = rng.random(len(inputs)) < expit(inputs @ rng.standard_normal(20))
        yield str(number + 1), inputs[:300], labels[:300], inputs[300:], labels[300:]


def uci() -> Iterator[Case]:
    for name in ("banknote", "blood_transfusion", "fertility", "ionosphere"):
        train, test = (
            loadmat(public_file(f"kjit/{name}_norm_{part}.mat")) for part in ("tr", "te")
        )
        inputs = [np.insert(part["X"].T, 0, 1, axis=1) for part in (train, test)]  # an intercept
        yield name, inputs[0], train["Y"][0], inputs[1], test["Y"][0]


def solve(case: Case, operator: Any) -> tuple[float, float, Array]:
    """Return the test error, the CPU seconds and the posterior mean."""
    _, inputs, labels, test_inputs, test_labels = case
    started = time.process_time()
    mean = logistic_ep(inputs, labels, operator)[0]
    seconds = time.process_time() - started
    return float(np.mean((test_inputs @ mean > 0) != test_labels)), seconds, mean


def run(cases: list[Case], learner: KJIT) -> tuple[pd.DataFrame, Array]:
    """Return a row for each case, and the log predictive variance at each message."""
    rows, trace = [], []

    def watched(*incoming: Any) -> Any:
        belief = learner(*incoming)
        trace.append(learner.log_variance)
        return belief

    for case in cases:
        start, asked = learner.calls, learner.queries
        error, seconds, mean = solve(case, watched)
        exact_error, exact_seconds, exact = solve(case, logistic_by_quadrature)
        rows.append(
            {
                "problem": case[0],
                "start": start,
                "messages": learner.calls - start,
                "asked": learner.queries - asked,
                "error": error,
                "exact_error": exact_error,
                "weights_off": np.linalg.norm(mean - exact) / np.linalg.norm(exact),
                "seconds": seconds,
                "quadrature_seconds": exact_seconds,
                "first_sweep": np.max(trace[start : start + len(case[1])]),
                "last_sweep": np.max(trace[-len(case[1]) :]),
            }
        )
    first = learner.settings.first_batch
    print(f"asked {learner.queries - first} of {learner.calls - first} after the first batch")
    return pd.DataFrame(rows), np.array(trace)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sampled", type=int, default=1, help="problems solved by sampling alone")
    problems, real = list(simulated()), list(uci())
    chosen = problems[: max(1, parser.parse_args().sampled)]

    table, _ = run(problems, KJIT(SAMPLER, to=0))
    print(table.drop(columns=["problem", "first_sweep"]).agg(["mean", "max"]).round(4).to_string())
    errors, seconds, _ = zip(*(solve(case, SAMPLER) for case in chosen), strict=True)
    print(
        f"the first {len(chosen)} by sampling alone: error {np.mean(errors):.4f} against KJIT's "
        f"{table['error'][: len(chosen)].mean():.4f}; {np.mean(seconds):.0f} s a problem, "
        f"{np.mean(seconds) / table['seconds'].mean():.0f} times KJIT's mean over all thirty"
    )
    learner = KJIT(SAMPLER, to=0, first_batch=500, threshold=-9)
    sets, trace = run(real, learner)
    print(sets.round(4).to_string())

    with panels("logistic-ep", 2, 3.3) as (left, right):
        left.plot(table.index + 1, table["exact_error"], "-", color=ORANGE, label="exact operator")
        left.plot(table.index + 1, table["error"], ".", color=BLUE, label="KJIT")
        left.set(title="Simulated problems", xlabel="problem", ylabel="test error", ylim=(0, None))
        left.legend(loc="lower right")
        right.plot(trace, color=BLUE, linewidth=0.6)
        right.axhline(learner.settings.threshold, color=GREY, linestyle=":")
        right.set_xticks(
            sets["start"], [name.split("_")[0] for name in sets["problem"]], rotation=30
        )
        right.grid(axis="x")
        right.set(title="UCI sets in sequence", ylabel="log predictive variance")


if __name__ == "__main__":
    main()
