"""The error of Fourier features against their number, the domain's size and the dimension."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from budgetfx.core.arrays import Array
from budgetfx.display.canvas import GREY, log_axis
from budgetfx.kernels.fourier import point_features
from budgetfx.kernels.frequencies import orthogonal_frequencies, sobol_frequencies
from scripts.common import panels

Draw = Callable[[str, int, int, np.random.Generator], Array]
DRAWS: dict[str, Draw] = {
    "independent": lambda kernel, dimension, count, rng: rng.standard_normal((dimension, count)),
    "orthogonal": orthogonal_frequencies,
    "Sobol": sobol_frequencies,
}
RNG = np.random.default_rng(0)


def worst_error(draw: Draw, count: int, diameter: float, repeats: int = 12) -> float:
    """Return the mean over draws of the Gaussian kernel's worst error on an interval."""
    gaps = np.arange(0, diameter, 0.1)
    errors = (
        np.cos(np.outer(gaps, draw("gaussian", 1, count, RNG))).mean(axis=1)
        - np.exp(-(gaps**2) / 2)
        for _ in range(repeats)
    )
    return float(np.mean([np.abs(error).max() for error in errors]))


def typical_error(draw: Draw, dimension: int) -> float:
    points = RNG.standard_normal((200, dimension)) / np.sqrt(dimension)
    exact = np.exp(-cdist(points, points, "sqeuclidean") / 2)
    drawn = (point_features(points, draw("gaussian", dimension, 512, RNG)) for _ in range(12))
    return float(np.sqrt(np.mean([(each @ each.T - exact) ** 2 for each in drawn])))


def main() -> None:
    counts, diameters = 2 ** np.arange(4, 13), np.geomspace(10, 10_000, 7)
    dimensions = [1, 2, 4, 8, 12, 16, 32, 64]
    with panels("feature-error", 3) as (left, middle, right):
        for colour, (name, draw) in enumerate(DRAWS.items()):
            errors = [typical_error(draw, dimension) for dimension in dimensions]
            right.plot(dimensions, errors, ".-", label=name)
            print(f"{name}: RMS error by dimension", np.round(errors, 4))
            if name != "orthogonal":
                worst = [worst_error(draw, count, 10) for count in counts]
                left.plot(counts, worst, ".-", color=f"C{colour}")
                print(f"{name}: slope in m {np.polyfit(np.log(counts), np.log(worst), 1)[0]:.2f}")
        left.plot(counts, 2.5 / np.sqrt(counts), ":", color=GREY, label="slope -1/2")
        left.set(title="Diameter 10", xlabel="frequencies m", ylabel="worst error")
        right.set(title="m = 512", xlabel="dimension", ylabel="RMS error")

        worst = [worst_error(DRAWS["independent"], 256, diameter, 8) for diameter in diameters]
        print(f"1,000 times the diameter gives {worst[-1] / worst[0]:.2f} times the worst error")
        shape = np.sqrt(np.log(diameters))
        middle.plot(diameters, worst, ".-")
        middle.plot(diameters, shape * np.mean(worst / shape), ":", color=GREY, label="√log")
        middle.plot(
            diameters, worst[0] * diameters / diameters[0], "--", color=GREY, label="linear"
        )
        middle.set(title="m = 256", xlabel="diameter", ylabel="worst error", ylim=(0, 0.4))
        for axis in (left.xaxis, left.yaxis, middle.xaxis, right.xaxis, right.yaxis):
            log_axis(axis)
        left.set_xticks([16, 256, 4096])
        for axes in (left, middle, right):
            axes.legend()


if __name__ == "__main__":
    main()
