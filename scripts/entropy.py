"""Learn the entropy of simulated bags: 25 runs, each with 50 bags to fit and 50 to test."""

import numpy as np

from budgetfx.datasets.entropy import Entropy
from budgetfx.display.canvas import BLUE, GREY
from budgetfx.regression.estimators.bags import BagRegressor
from scripts.common import panels

RUNS = 25


def main() -> None:
    errors: dict[str, list[float]] = {"set kernel": [], "Fourier": [], "mean label": []}
    curves = []
    for seed in range(RUNS):
        items, labels, angles = Entropy(seed=seed).simulate()
        train, test = np.split(np.random.default_rng(seed).permutation(len(labels)), 2)
        exact, fourier = (
            BagRegressor(model=model, seed=seed).fit(items[train], labels[train])
            for model in ("set_kernel", "fourier")
        )
        mean, std = exact.predict(items[test], return_std=True)
        guesses = (mean, fourier.predict(items[test]), labels[train].mean())
        for found, guess in zip(errors.values(), guesses, strict=True):
            found.append(float(np.sqrt(np.mean((guess - labels[test]) ** 2))))
        curves.append((angles, labels, test, mean, std))
    for name, found in errors.items():
        print(f"{name}: median RMSE {np.median(found):.3f}, mean {np.mean(found):.3f}")

    angles, labels, test, mean, std = curves[np.argsort(errors["set kernel"])[RUNS // 2]]
    with panels("entropy", 2) as (left, right):
        left.plot(angles, labels, color=GREY, label="truth")
        left.errorbar(angles[test], mean, 1.645 * std, fmt=".", color=BLUE, label="90% interval")
        left.set(title="The median run's test bags", xlabel="angle", ylabel="entropy")
        left.legend()
        right.boxplot(list(errors.values()), tick_labels=list(errors))
        right.set(title=f"{RUNS} runs", ylabel="test RMSE", ylim=(0, None))


if __name__ == "__main__":
    main()
