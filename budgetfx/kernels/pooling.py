"""Sums by index that come out the same on every run."""

from typing import Any


def add_at(sums: Any, places: Any, values: Any) -> None:
    """Add each of `values` to the entry of `sums` at its place, along the first axis.

    On CUDA `index_add_` adds in whatever order its threads arrive. `index_put_` sorts there, and on
    the CPU it is the one that has no fixed order.
    """
    if sums.is_cuda:
        sums.index_put_((places,), values, accumulate=True)
    else:
        sums.index_add_(0, places, values)


def gathered(values: Any, places: Any) -> Any:
    """`values[:, places]`, whose gradient is such a sum."""
    return values[:, places] if values.is_cuda else values.index_select(1, places)
