"""Time the set kernel, Fourier features and tuning beside scikit-learn, on simulated bags."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_approximation import RBFSampler

from budgetfx.core.arrays import Array
from budgetfx.kernels.fourier import bag_features
from budgetfx.kernels.frequencies import draw_frequencies
from budgetfx.kernels.inputs import Samples
from budgetfx.kernels.set_kernel import set_kernel
from budgetfx.regression.embedding import FIRST_WIDTHS, WIDTHS
from budgetfx.regression.estimators.bags import BagRegressor
from scripts.kernel_studies import peer_search, peer_set_kernel, spread_bags

Row = dict[str, Any]


def timed(work: Callable[[], Any], runs: int = 1) -> tuple[float, Any]:
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def simulate(count: int, size: int, features: int) -> tuple[list[Array], Samples]:
    bags = spread_bags([size] * count, features, seed=count)[0]
    return bags, Samples.of(np.concatenate(bags), np.full(count, size))


def exact_row(count: int, size: int, features: int, runs: int) -> Row:
    bags, samples = simulate(count, size, features)
    width = features**0.5
    ours, gram = timed(lambda: set_kernel(samples, widths=[width])[0], runs)
    peer, reference = timed(lambda: peer_set_kernel(bags, width), runs)
    return {
        "work": f"exact set kernel, {count} bags x {size} x {features}",
        "peer": "rbf_kernel in blocks, upper triangle",
        "ours_seconds": ours,
        "peer_seconds": peer,
        "ours_quality": float(np.abs(gram - reference).max()),
        "peer_quality": 0.0,
        "note": "quality is the largest difference from the peer's float64 matrix",
    }


def fourier_row(count: int, size: int, features: int, ours_count: int = 1024) -> Row:
    """Give the peer as many features as it needs to match our error, which falls as m^-1/2."""
    samples, width = simulate(count, size, features)[1], features**0.5
    items, few = (
        samples.items.astype(np.float32),
        Samples.of(samples.items[::size][:100], np.ones(100)),
    )
    exact = set_kernel(few, widths=[width])[0]

    def ours(bags: Samples, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        frequencies = draw_frequencies("gaussian", features, ours_count // 2, rng)
        return bag_features(bags, frequencies, widths=[width])[0]

    def peer(used: Array, size: int, seed: int, components: int) -> Array:
        sampler = RBFSampler(gamma=0.5 / width**2, n_components=components, random_state=seed)
        sampler.fit(items[:1])
        step = size * max(1, 500 // size)
        chunks = (sampler.transform(used[at : at + step]) for at in range(0, len(used), step))
        return np.vstack([chunk.reshape(-1, size, components).mean(axis=1) for chunk in chunks])

    def error(embed: Callable[[int], Array]) -> float:
        squares = [((each @ each.T - exact) ** 2).mean() for each in map(embed, range(30))]
        return float(np.mean(squares) ** 0.5)

    ours_error = error(lambda seed: ours(few, seed))
    needed = (
        ours_count * (error(lambda seed: peer(few.items, 1, seed, ours_count)) / ours_error) ** 2
    )
    components = int(needed)
    seconds = timed(lambda: ours(samples, 0), 3)[0]
    same_count = timed(lambda: peer(items, size, 0, ours_count), 3)[0]
    return {
        "work": f"Fourier bag features, {count} bags x {size} x {features}",
        "peer": "RBFSampler in float32, at equal kernel error",
        "ours_seconds": seconds,
        "peer_seconds": timed(lambda: peer(items, size, 0, components))[0],
        "ours_quality": ours_error,
        "peer_quality": error(lambda seed: peer(few.items, 1, seed, components)),
        "note": f"quality is the item kernel's RMS error, with {ours_count} features against "
        f"{components}; with {ours_count} each the ratio is {same_count / seconds:.1f}",
    }


def tuned_row(count: int, size: int, features: int, new: int) -> Row:
    bags, labels = spread_bags([size] * (count + new), features, seed=count + 1)
    train, test = bags[:count], bags[count:]
    ours, model = timed(lambda: BagRegressor(model="set_kernel").fit(train, labels[:count]))
    widths = WIDTHS[:FIRST_WIDTHS] * np.sqrt(features) * np.concatenate(train).std()

    def search() -> tuple[int, Any]:
        grams = [peer_set_kernel(train, width) for width in widths]
        return peer_search(grams, labels, np.arange(count))

    peer, (index, predict) = timed(search)
    norms = np.array([peer_set_kernel([bag], widths[index])[0, 0] for bag in test])
    theirs = predict(peer_set_kernel(test, widths[index], train), norms)
    return {
        "work": f"tuned set-kernel regression, {count} bags x {size} x {features}",
        "peer": "GridSearchCV over KernelRidge, each width's kernel computed once",
        "ours_seconds": ours,
        "peer_seconds": peer,
        "ours_quality": float(np.mean((model.predict(test) - labels[count:]) ** 2)),
        "peer_quality": float(np.mean((theirs - labels[count:]) ** 2)),
        "note": f"quality is mean squared error on {new} new bags; our time includes calibration",
    }


def ragged_row(count: int) -> Row:
    sizes = np.random.default_rng(count).lognormal(2.7, 0.8, count + 1_000).astype(int) + 2
    bags, labels = spread_bags(sizes.tolist(), 6, seed=count + 2)

    def quantiles(some: list[Array]) -> Array:
        return np.array([np.quantile(bag, np.linspace(0, 1, 7), axis=0).ravel() for bag in some])

    ours, model = timed(lambda: BagRegressor().fit(bags[:count], labels[:count]))
    booster = HistGradientBoostingRegressor(random_state=0)
    peer, _ = timed(lambda: booster.fit(quantiles(bags[:count]), labels[:count]))
    return {
        "work": f"BagRegressor, {count} ragged bags",
        "peer": "gradient boosting on bag quantiles",
        "ours_seconds": ours,
        "peer_seconds": peer,
        "ours_quality": float(np.mean((model.predict(bags[count:]) - labels[count:]) ** 2)),
        "peer_quality": float(
            np.mean((booster.predict(quantiles(bags[count:])) - labels[count:]) ** 2)
        ),
        "note": "quality is mean squared error on 1000 new bags",
    }


def rows() -> list[Row]:
    BagRegressor().fit(*spread_bags([5] * 20, 2, 0))  # so that no row pays for imports
    return [
        exact_row(80, 100, 16, runs=3),
        exact_row(800, 100, 16, runs=1),
        fourier_row(200, 50, 16),
        fourier_row(2000, 100, 16),
        tuned_row(100, 40, 6, new=1000),
        tuned_row(250, 100, 16, new=200),
        ragged_row(1_000),
        ragged_row(2_500),
    ]


def matmul_shares() -> list[Row]:
    """Count only the flops of each kernel's float32 matrix product."""
    samples, features, count = simulate(300, 100, 16)[1], 16, 512
    frequencies = draw_frequencies("gaussian", features, count, np.random.default_rng(0)) / 4
    return [
        {
            "kernel": "exact set kernel",
            "flops": samples.total**2 * (features + 2),
            "seconds": timed(lambda: set_kernel(samples, widths=[4.0]), 2)[0],
        },
        {
            "kernel": "Fourier bag features",
            "flops": 2 * samples.total * features * count,
            "seconds": timed(lambda: bag_features(samples, frequencies), 3)[0],
        },
    ]


if __name__ == "__main__":
    table = pd.DataFrame(rows()).drop(columns="peer")
    print(table.assign(ratio=table["peer_seconds"] / table["ours_seconds"]).to_string())
    print(pd.DataFrame(matmul_shares()))
