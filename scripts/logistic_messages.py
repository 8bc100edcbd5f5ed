"""Regress the outgoing belief on 4,012 real EP messages at a logistic factor."""

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.ensemble import ExtraTreesRegressor

from budgetfx.display.canvas import PALETTE
from budgetfx.online.messages import Beta, Gaussian
from budgetfx.online.oracles import logistic_by_quadrature
from budgetfx.regression.estimators.distributions import DistributionRegressor
from scripts.common import panels, public_file

TRAIN, SPLITS = 3000, 3


def main() -> None:
    file = loadmat(public_file("kjit/demo_uncertainty_msgs2.mat"))
    incoming = [(Gaussian(m, np.exp(-v)), Beta(a, b)) for a, b, m, v in file["Xtr"]]
    labels = [Gaussian(mean, np.exp(-v)) for mean, v in file["Ytr"]]
    truths = {"labels": labels, "quadrature": [logistic_by_quadrature(*pair) for pair in incoming]}
    # Both learners get the file's noisy labels, as changes from the incoming Gaussian.
    changes = np.array([label.encode(z) for label, (z, _) in zip(labels, incoming, strict=True)])
    rows = []
    for seed in range(SPLITS):
        train, test = np.split(np.random.default_rng(seed).permutation(len(labels)), [TRAIN])
        ours = DistributionRegressor(seed=seed).fit([incoming[i] for i in train], changes[train])
        trees = ExtraTreesRegressor(200, min_samples_leaf=2, random_state=seed)
        predicted = {
            "budgetfx": ours.predict([incoming[i] for i in test]),
            "extra trees": trees.fit(file["Xtr"][train], changes[train]).predict(file["Xtr"][test]),
            "copy the input": np.zeros((len(test), 2)),
            "quadrature": [truths["quadrature"][i].encode(incoming[i][0]) for i in test],
        }
        rows += [
            (method, against, seed, np.log(truth[i].kl(incoming[i][0].decode(*change))))
            for method, outputs in predicted.items()
            for against, truth in truths.items()
            if method != against
            for i, change in zip(test, outputs, strict=True)
        ]
    table = pd.DataFrame(rows, columns=["method", "against", "split", "ln KL"])
    print(table.pivot_table("ln KL", ["against", "method"], "split").round(2))

    with panels("logistic-messages", 2) as both:
        for axes, against in zip(both, truths, strict=True):
            groups = table[table["against"] == against].groupby("method", sort=False)["ln KL"]
            for colour, (method, values) in zip(PALETTE, groups, strict=False):
                axes.ecdf(values, color=colour, label=method)
            axes.set(
                title=f"Against the {against}",
                xlabel="ln KL",
                xlim=(-20, 0),
                xticks=range(-20, 1, 5),
            )
        both[0].set_ylabel("share of test messages")
        both[0].legend()


if __name__ == "__main__":
    main()
