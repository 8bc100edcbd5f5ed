"""Figure 4, right: the trials of Bayesian optimisation, with a line for each allocator."""

import numpy as np

from budgetfx import RotationalMnist, compare
from budgetfx.display.canvas import METHOD_COLOURS, log_axis
from scripts.common import keep, panels, show


def main() -> None:
    result = compare(RotationalMnist(sparsity="mild", sparsity_seed=0))
    methods, losses = (
        result.tables["compare"],
        keep(result.tables["trials"], "figure4_right")["loss"],
    )
    show("Rotational MNIST, mild sparsity, draw 0, B = 10", methods.set_index("method"))
    with panels("figure4-right") as axes:
        bins = np.geomspace(0.95 * min(losses.min(), methods["loss"].min()), losses.max(), 40)
        axes.hist(losses, bins, color="lightgrey", label=f"{len(losses)} trials")
        for i, (method, loss) in enumerate(zip(methods["method"], methods["loss"], strict=True)):
            dashes = (3 * i, (4, 2)) if i else "-"
            axes.axvline(loss, color=METHOD_COLOURS[method], label=method, linestyle=dashes)
        log_axis(axes.xaxis)
        axes.set(xlabel="test loss (squared radians)", ylabel="trials")
        axes.set(title="Plans tried by Bayesian optimisation on rotational MNIST")
        axes.legend()


if __name__ == "__main__":
    main()
