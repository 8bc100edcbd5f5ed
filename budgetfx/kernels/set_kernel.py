"""The exact set kernel, K(A, B) = mean of k(a, b) over a in A and b in B, computed in tiles."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from budgetfx.core.arrays import Array
from budgetfx.kernels.catalog import POLYNOMIAL, RADIAL, follows_by_halving
from budgetfx.kernels.inputs import Samples
from budgetfx.kernels.pooling import add_at

TILE = {"cpu": 2**18, "cuda": 2**23}  # pairs of items at a time
PANEL = 2**15  # items whose partial sums are held before they are pooled into bags
SELF_GROUP = 256  # items in a run of small bags whose self products are taken together


@torch.inference_mode()
def set_kernel(
    left: Samples,
    right: Samples | None = None,
    *,
    kernel: str | Callable[[Any, Any], float] = "gaussian",
    widths: Sequence[float] = (1.0,),
    device: str = "cpu",
    double: bool = False,
) -> Array:
    """Return widths x left bags x right bags; without `right`, `left` against itself.

    The Gaussian kernel is exp(-|a - b|^2 / (2 width^2)); `catalog` gives the others. A function
    of two items ignores the widths, and gives one matrix. Unless `double`, pairs are computed in
    float32 where that is good to about 1e-7.
    """
    if callable(kernel):
        return _by_function(left, right, kernel)[None]
    other = left if right is None else right
    rows = _Layout(left, device)
    columns = rows if right is None else _Layout(right, device)
    row_points, column_points = _lift(rows, columns, kernel, min(widths), double)
    sums = torch.zeros(len(widths), len(left), len(other), dtype=torch.float64, device=device)
    tile_size = TILE.get(sums.device.type, TILE["cuda"])
    scratch = row_points.new_empty(2, tile_size)
    for start, pieces, length in rows.blocks:
        stop = start + pieces * length
        step = tile_size // (stop - start) // 64 * 64  # whole vector registers
        pooled = sums.new_zeros(len(other), len(widths), pieces)
        for first in range(start if right is None else 0, other.total, PANEL):
            panel = column_points[first : first + PANEL]
            partial = panel.new_empty(len(widths), pieces, len(panel))
            for at in range(0, len(panel), step):
                block = panel[at : at + step]
                products, values = scratch[:, : (stop - start) * len(block)].view(2, -1, len(block))
                torch.mm(row_points[start:stop], block.T, out=products)
                for index, tile in enumerate(_evaluate(kernel, products, values, widths)):
                    if rows.weights is not None:
                        tile = tile * rows.weights[start:stop, None].to(tile.dtype)
                    torch.sum(
                        tile.view(pieces, length, -1), 1, out=partial[index, :, at : at + step]
                    )
            if right is None and first == start:
                partial[:, :, : stop - start] /= 2  # the transpose, added below, holds it again
            each = partial.permute(2, 0, 1).to(torch.float64, memory_format=torch.contiguous_format)
            if columns.weights is not None:
                each *= columns.weights[first : first + PANEL, None, None]
            add_at(pooled, columns.owners[first : first + PANEL], each)
        add_at(sums.transpose(0, 1), rows.owners[start:stop:length], pooled.permute(2, 1, 0))
    total = sums.cpu().numpy()
    if right is None:
        total = total + total.transpose(0, 2, 1)
    return total / np.outer(left.sizes, other.sizes)


def self_products(bags: Samples, **options: Any) -> Array:
    """Return K(A, A) for each bag, as widths x bags; `options` are those of `set_kernel`."""
    group = np.cumsum(bags.sizes) // (1 if callable(options.get("kernel")) else SELF_GROUP)
    runs = np.split(np.arange(len(bags)), np.flatnonzero(np.diff(group)) + 1)
    grams = (set_kernel(bags.take(run), **options) for run in runs)
    return np.hstack([np.diagonal(gram, axis1=1, axis2=2) for gram in grams])


class _Layout:
    """Items in the order of their blocks."""

    def __init__(self, bags: Samples, device: str) -> None:
        owners, positions = zip(*bags.blocks(), strict=True)
        starts = np.cumsum([0, *(block.size for block in positions)])[:-1].tolist()
        self.blocks = [(at, *block.shape) for at, block in zip(starts, positions, strict=True)]
        order = np.concatenate([block.ravel() for block in positions])
        owner = np.concatenate(
            [bag.repeat(b[2]) for bag, b in zip(owners, self.blocks, strict=True)]
        )
        self.points = torch.as_tensor(bags.items[order], dtype=torch.float64, device=device)
        self.owners = torch.as_tensor(owner, device=device)
        self.weights = None if bags.weights is None else self.points.new_tensor(bags.weights[order])
        self.sizes = torch.tensor(bags.sizes, device=device)


def _lift(
    rows: _Layout, columns: _Layout, kernel: str, narrowest: float, double: bool
) -> tuple[Tensor, Tensor]:
    """Return points whose inner products are |a - b|^2, or <a, b> for a polynomial kernel."""
    if kernel in POLYNOMIAL:
        return rows.points, columns.points
    # Without a centre, the expansion of the square cancels on offset data.
    centre = columns.points[:: len(columns.points) // 1000 + 1].median(0).values
    lifted, rounding = [], 0.0
    for layout in (rows, columns):
        points = layout.points - centre
        norms = points.square().sum(1, keepdim=True)
        lifted.append((points, norms, torch.ones_like(norms)))
        per_bag = norms.new_zeros(len(layout.sizes))
        add_at(per_bag, layout.owners, norms[:, 0])
        per_bag /= layout.sizes**1.5
        rounding = max(rounding, float(per_bag.max()) / narrowest**2)
    # In float32 a pair is off by about 1e-7 |a|^2 / width^2, and a bag averages that down.
    dtype = (
        torch.float32 if RADIAL[kernel].smooth and rounding < 80 and not double else torch.float64
    )
    (a, a_norms, a_ones), (b, b_norms, b_ones) = lifted
    left, right = torch.cat([-2 * a, a_norms, a_ones], 1), torch.cat([b, b_ones, b_norms], 1)
    if kernel == "gaussian":
        left *= -0.5 * math.log2(math.e) / narrowest**2  # the exponent, straight from the product
    return left.to(dtype), right.to(dtype)


def _evaluate(
    kernel: str, products: Tensor, values: Tensor, widths: Sequence[float]
) -> Iterator[Tensor]:
    """Yield the item kernel at each width from one tile of products."""
    if kernel == "gaussian" and products.dtype == torch.float64:
        products.clamp_(max=0)  # a wild item's distance from itself can round below zero
    for index, width in enumerate(widths):
        if kernel in POLYNOMIAL:
            yield (1 + products / width**2) ** POLYNOMIAL[kernel]
        elif kernel != "gaussian":
            yield RADIAL[kernel].profile(products.clamp_(min=0) / width**2, torch)
        elif len(widths) == 1:
            yield products.exp2_()
        elif follows_by_halving(widths, index):
            yield values.mul_(values).mul_(values)
        else:
            yield torch.mul(products, (min(widths) / width) ** 2, out=values).exp2_()


def _by_function(left: Samples, right: Samples | None, kernel: Callable[..., float]) -> Array:
    def bags(samples: Samples) -> list[list[tuple[Any, float]]]:
        weights = np.ones(len(samples.items)) if samples.weights is None else samples.weights
        runs = np.split(samples.positions(), np.cumsum(samples.sizes)[:-1])
        return [list(zip(samples.items[run], weights[run], strict=True)) for run in runs]

    rows, columns = bags(left), bags(left if right is None else right)
    gram = np.zeros((len(rows), len(columns)))
    for i, first in enumerate(rows):
        for j in range(i if right is None else 0, len(columns)):
            total = sum(u * v * float(kernel(a, b)) for a, u in first for b, v in columns[j])
            gram[i, j] = total / (len(first) * len(columns[j]))
    return gram + np.triu(gram, 1).T if right is None else gram
