"""The measurements behind docs/performance.md. Name some to run only those."""

import sys

import pandas as pd
import torch

from scripts import bench_features, bench_kernels, bench_plans, bench_verbs
from scripts.common import keep, show

PEERS = {
    "linear_plan": bench_plans.linear_plan,
    "whole_units": bench_plans.whole_units,
    "start_up": bench_verbs.start_up,
    "train_mlp": bench_plans.train_mlp,
    "near_best": bench_plans.near_best,
    "kernels": bench_kernels.rows,
    "match_mnist": bench_plans.match_mnist,
    "match_tao": bench_plans.match_tao,
}


def matmul_shares() -> pd.DataFrame:
    square = torch.randn(2_000, 2_000)
    rate = 2 * 2_000**3 / bench_kernels.timed(lambda: square @ square, 5)[0]
    table = pd.DataFrame(bench_kernels.matmul_shares() + bench_plans.matmul_shares())
    table["gflops"] = table["flops"] / table["seconds"] / 1e9
    return table.assign(share=table["gflops"] * 1e9 / rate, machine_gflops=rate / 1e9)


def main(names: list[str]) -> None:
    if "verbs" in names:
        show("Verbs", keep(pd.DataFrame(bench_verbs.rows()).drop(columns="out"), "bench_verbs"))
    if "features" in names:
        table = pd.DataFrame(bench_features.rows()).drop(columns="out")
        show("Features", keep(table, "bench_features"))
    bench_plans.warm_up()
    for name in filter(PEERS.get, names):
        table = pd.DataFrame(PEERS[name]())
        table.insert(2, "ratio", table["peer_seconds"] / table["ours_seconds"])
        show(name, keep(table, f"bench_{name}"))
    if "matmul" in names:
        show("Share of the float32 matmul rate", matmul_shares())


if __name__ == "__main__":
    main(sys.argv[1:] or ["verbs", "features", *PEERS, "matmul"])
