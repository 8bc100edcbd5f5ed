"""Planning beside its peers. Quality is a loss: lower is better."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np
import torch

from budgetfx import MLP, Linear, Match, RotationalMnist, SensorField, Tao
from budgetfx.allocation import bayesopt
from budgetfx.allocation.allocator import Case
from budgetfx.allocation.solvers import convex
from budgetfx.allocation.solvers.rounding import buy
from budgetfx.core.plan import Market
from budgetfx.core.problem import Dataset
from budgetfx.experiments.frontier import trace
from budgetfx.experiments.study import Study
from budgetfx.learners.parts.linear_objective import LinearObjective
from budgetfx.learners.parts.moments import SecondMoments
from budgetfx.learners.parts.noisy_rows import PUBLISHED_STEPS, QUICK
from budgetfx.measurement.noise import GaussianNoise
from scripts.bench_kernels import Row, timed
from scripts.common import on_every_core, study_of, wind
from scripts.plain_torch import PlainTable, plain_bag_loss
from tests.simulated.priced import PricedWorld
from tests.simulated.worlds import LinearWorld, sensors


def row(work: str, peer: str, ours: Any, theirs: Any, note: str = "") -> Row:
    """`ours` and `theirs` are seconds and quality."""
    figures = zip(
        ("ours_seconds", "ours_quality", "peer_seconds", "peer_quality"),
        (*ours, *theirs),
        strict=True,
    )
    return {"work": work, "peer": peer, "note": note, **dict(figures)}


def _match_buoy(buoy: str) -> list[Any]:
    study = study_of(Tao(target=buoy), MLP())
    budgets = trace(study, Match().methods, Match())["uniform"].budgets
    plans = [fit.units for fit in study.learner.fits.values()]
    return [budgets, plans, np.mean([score.loss for score in study.test(plans)])]


def match_tao() -> Iterator[Row]:
    """The peer fits the plans that we fitted, and runs as many steps of joint training."""
    buoys = Tao().buoy_names()
    seconds, jobs = timed(lambda: [_match_buoy(buoy) for buoy in buoys])
    parallel, _ = timed(lambda: on_every_core(_match_buoy, zip(buoys)))

    def plainly(buoy: str, budgets: Any, plans: Any) -> float:
        plain = PlainTable(Tao(target=buoy).load(0))
        for total, steps in product(budgets, (PUBLISHED_STEPS, QUICK[0], QUICK[0])):
            next(plain.paper_shares(total, steps))
        return float(np.mean([plain.test_loss(units) for units in plans]))

    peer, losses = timed(lambda: [plainly(b, *job[:2]) for b, job in zip(buoys, jobs, strict=True)])
    ours, theirs = np.mean([job[2] for job in jobs]), (peer, np.mean(losses))
    for work, taken in (("one process", seconds), ("a process a core", parallel)):
        yield row(f"match, MLP, 12 TAO buoys, {work}", "plain PyTorch", (taken, ours), theirs)


def match_mnist() -> Iterator[Row]:
    """The peer is spared the search, and all placements of uniform's remainder but one."""
    grid, started = Match(curves=False), time.perf_counter()
    study = study_of(RotationalMnist(sparsity_seed=11))
    curves = trace(study, ["gradient"], grid)
    seconds = time.perf_counter() - started
    plans = [outcome.plan.units for curve in curves.values() for outcome in curve.outcomes]
    plainly = partial(plain_bag_loss, study.problem, study.learner.items)
    peer, theirs = timed(lambda: list(map(plainly, plans)))
    ours = [score.loss for score in study.test(plans)]
    quality = np.exp(np.log([ours, theirs]).mean(axis=1))
    work = "match, rotational MNIST"
    yield row(work, "plain PyTorch, an encoder a plan", (seconds, quality[0]), (peer, quality[1]))


def _planned(dataset: Dataset, units: str, seed: int = 0) -> tuple[Study, float, float]:
    """Seconds to our plan and its model, and its validation loss."""
    study = study_of(dataset, MLP(), seed, units=units)
    seconds, (allocation,) = timed(lambda: study.allocate("gradient"))
    return study, seconds, study.learner.validate([allocation.plans[0].units])[0].loss


def _tables() -> dict[str, Dataset]:
    return {
        "wind": wind(target="DUB"),
        "60 simulated sensors": SensorField(sensors=60, rows=50_000, field_seed=7),
    }


def train_mlp() -> Iterator[Row]:
    for name, dataset in _tables().items():
        for units in ("whole", "continuous"):
            study, seconds, ours = _planned(dataset, units)
            plain, peer, note = PlainTable(study.problem), 0.0, "the peer did not get there"
            loop = plain.paper_shares(10, 250)
            for _ in range(60):
                spent, shares = timed(lambda loop=loop: next(loop))
                peer, plan = peer + spent, buy(study.market, shares)
                if (theirs := study.learner.validate([plan])[0].loss) <= 1.01 * ours:
                    note = ""
                    break
            peer += timed(lambda plain=plain, plan=plan: plain.test_loss(plan))[0]
            work = f"train, MLP, {name}, {units} units"
            yield row(
                work,
                "the paper's loop, until within 1%",
                (seconds, ours),
                (peer, theirs),
                note,
            )


def near_best() -> Iterator[Row]:
    for (name, dataset), seed in product(_tables().items(), range(3)):
        _, seconds, ours = _planned(dataset, "whole", seed)
        study, started, losses = study_of(dataset, MLP(), seed), time.perf_counter(), []
        for ((_, loss),) in islice(bayesopt.trials([Case(study.learner, study.market)]), 100):
            losses.append(loss)
            if loss <= 1.01 * ours:
                break
        peer, work = (time.perf_counter() - started, min(losses)), f"plan within 1%, {name}"
        yield row(work, "Optuna's GP search", (seconds, ours), peer, f"{len(losses)} trials")


def whole_units() -> Iterator[Row]:
    """The solver runs until it has proved 1%, or for 30 seconds. Our time includes the moments."""
    from scripts.check_prices import mixed_integer, study_in

    for count, seed in product((30, 100), range(2_000, 2_004)):
        world = PricedWorld.random(count, seed, correlated=True)
        seconds, (ours,) = timed(
            lambda w=world, s=seed: study_in(w, Linear(), s).allocate("gradient")
        )
        peer, (loss, _) = timed(partial(mixed_integer, world, 30, 0.01))
        found = seconds, world.loss(ours.plans[0].units)
        yield row(f"whole-unit plan, {count} priced contexts", "SCIP", found, (peer, loss))


def linear_plan() -> Iterator[Row]:
    import cvxpy

    for total, dense in ((10, False), (100, False), (1_000, False), (1e5, True)):
        world = LinearWorld.random(1_000, seed=int(total), factors=20)
        weights = np.sign(world.weights) if dense else world.weights
        weights = weights / np.sqrt(weights @ world.covariance @ weights)
        gram, cross, baseline = world.covariance, world.covariance @ weights, 1.1
        contexts = sensors(1_000, cost=world.cost, variance=world.variance)
        noise, market = (
            GaussianNoise(np.arange(1_000), world.variance, np.zeros(1_000), np.zeros(1_000, bool)),
            Market.of(contexts, total, whole=False),
        )
        linear = LinearObjective(SecondMoments(cross[:, None], baseline, gram=gram), noise)
        seconds, point = timed(partial(convex.solve, linear, market, 1e-6), 3)

        price, solvers = np.sqrt(world.cost * world.variance), []
        for solver, options in (
            ("CLARABEL", {}),
            *(("OSQP", {"eps_abs": eps, "eps_rel": eps}) for eps in (1e-4, 1e-5, 1e-7)),
            *(("SCS", {"eps": eps}) for eps in (1e-5, 1e-7)),
        ):
            w = cvxpy.Variable(1_000)
            objective = cvxpy.quad_form(w, cvxpy.psd_wrap(gram)) - 2 * cross @ w
            objective += cvxpy.square(price @ cvxpy.abs(w)) / total
            started = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                cvxpy.Problem(cvxpy.Minimize(objective)).solve(solver=solver, **options)
            peer, loss = time.perf_counter() - started, baseline + objective.value
            solvers.append((loss > point.loss * (1 + 1e-6), peer, loss, solver))
        _, peer, loss, solver = min(solvers)
        work = f"linear plan, 1,000 contexts, B = {total:,.0f}"
        note = f"{np.count_nonzero(point.units)} funded"
        yield row(work, f"CVXPY ({solver})", (seconds, point.loss), (peer, loss), note)


def matmul_shares() -> list[Row]:
    """Count only the flops of the matrix products in training steps."""
    study = study_of(Tao(), MLP())
    plans = np.random.default_rng(0).uniform(0.5, 3, (96, 11))
    seconds, fits = timed(lambda: study.learner.fit(plans))
    steps = sum(fit.curve[-1][0] for fit in fits)
    flops = 6 * 128 * (11 * 32 + 32 * 32 + 32) * steps
    return [{"kernel": "stack of 96 MLPs", "flops": flops, "seconds": seconds}]


def warm_up() -> None:
    """So that no row pays for imports, on either side."""
    torch.manual_seed(0)
    study = study_of(Tao(), MLP(), trials=12)
    study.run(["gradient", "bayesopt"])
    PlainTable(study.problem).test_loss(np.ones(11))
