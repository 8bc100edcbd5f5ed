"""Excess risk when each of l simulated bags holds N = l^a items, against the exponent a."""

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.display.canvas import log_axis
from budgetfx.kernels.inputs import Beliefs, Inputs, Samples
from budgetfx.learners.fourier import Fourier
from budgetfx.regression.regressor import tune
from scripts.common import panels

MODEL = Fourier(features=32, width=1.0, outer="linear")  # the theorem's estimator
EXPONENTS = np.arange(0.25, 2.3, 0.25)
REPEATS, NOISE = 40, 0.2


def draw(count: int, rng: np.random.Generator) -> tuple[Beliefs, Array]:
    """Return Gaussians, and the best prediction from each: the expectation of sin x + cos 2x."""
    mean, variance = rng.uniform(-2, 2, (count, 1)), rng.uniform(0.2, 1, (count, 1))
    best = np.sin(mean) * np.exp(-variance / 2) + np.cos(2 * mean) * np.exp(-2 * variance)
    return Beliefs(mean, variance), best


def excess_risks(count: int, exponents: Array, seed: int) -> list[float]:
    """Return the risk on true distributions at each exponent, and then with exact inputs."""
    rng = np.random.default_rng([count, seed])
    (train, labels), (test, best) = draw(count, rng), draw(1000, rng)
    labels += rng.normal(0, NOISE, labels.shape)

    sizes = np.round(count**exponents).astype(int)  # each bag's first items serve the smaller sizes
    items = rng.normal(train.mean, np.sqrt(train.covariance), (count, sizes[-1]))

    def risk(inputs: Inputs) -> float:
        features, fit, _ = tune(inputs, labels, MODEL, seed=seed, device="cpu")
        return float(np.mean((fit.ridge.predict(features.design(test))[0] - best) ** 2))

    def bags(size: int) -> Samples:
        return Samples(items.reshape(-1, 1), sizes[-1] * np.arange(count), np.full(count, size))

    return [risk(bags(size)) for size in sizes] + [risk(train)]


def main() -> None:
    with panels("bag-size-rate", 1) as axes:
        for count in (32, 64, 128):
            exponents = EXPONENTS[count**EXPONENTS <= 20_000]
            *risks, exact = np.mean([excess_risks(count, exponents, s) for s in range(REPEATS)], 0)
            (line,) = axes.plot(exponents, risks, ".-", label=f"{count} bags")
            axes.axhline(exact, color=line.get_color(), linestyle=":", linewidth=1)
            level = exponents[np.array(risks) > 1.1 * exact].max() + 0.25
            print(f"{count} bags: within 10% of exact inputs' risk from a = {level}")
        log_axis(axes.yaxis)
        axes.legend(loc="upper right")
        axes.set(title="Dotted: trained on the exact distributions", ylabel="excess risk")
        axes.set_xlabel("a, where each of l bags holds l^a items")


if __name__ == "__main__":
    main()
