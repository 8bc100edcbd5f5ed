"""Distribution objects, such as those of `torch.distributions`, as inputs of a kernel model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError
from budgetfx.kernels.inputs import Beliefs, Samples


def plain(values: Any) -> Array:
    """Return a number, array or tensor as a float64 array."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, dtype=float)


def moment_matched(rows: Any) -> Beliefs:
    """Return the Gaussians with the same means and covariances.

    `rows` is one distribution whose first batch axis runs over rows, or a sequence that holds for
    each row a distribution or a tuple of independent ones.
    """
    try:
        groups = [_joint_moments(parts, count) for parts, count in _groups(rows)]
    except (AttributeError, NotImplementedError, TypeError) as error:
        raise DataError("Each input must be a distribution with a mean and a variance.") from error
    means, covariances = zip(*groups, strict=True)
    _require_one_dimension(means)
    if any(each.ndim == 3 for each in covariances):
        covariances = tuple(map(_full, covariances))
    beliefs = Beliefs(np.concatenate(means), np.concatenate(covariances))
    if not (np.isfinite(beliefs.mean).all() and np.isfinite(beliefs.covariance).all()):
        raise DataError("An input has no finite mean or variance, so it can only be sampled.")
    return beliefs


def sampled(rows: Any, size: int, seed: int) -> Samples:
    """Return a bag of `size` draws for each row of `moment_matched`'s input."""
    import torch

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        groups = [
            np.concatenate([plain(p.sample((size,))).reshape(size, count, -1) for p in parts], 2)
            for parts, count in _groups(rows)
        ]
    _require_one_dimension(groups)
    items = np.concatenate(groups, axis=1).transpose(1, 0, 2)
    return Samples.of(items.reshape(-1, items.shape[2]), np.full(len(items), size))


def _groups(rows: Any) -> list[tuple[Sequence[Any], int]]:
    """Return independent parts, with the number of rows that they describe."""
    if hasattr(rows, "batch_shape"):
        return [([rows], (*rows.batch_shape, 1)[0])]
    if not len(rows):
        raise DataError("There are no distributions.")
    return [([row] if _is_distribution(row) else list(row), 1) for row in rows]


def _is_distribution(row: Any) -> bool:
    return not isinstance(row, list | tuple | np.ndarray)


def _joint_moments(parts: Sequence[Any], count: int) -> tuple[Array, Array]:
    means = [plain(part.mean).reshape(count, -1) for part in parts]
    variances = np.hstack([plain(part.variance).reshape(count, -1) for part in parts])
    if not any(hasattr(part, "covariance_matrix") for part in parts):
        return np.hstack(means), variances
    covariance, at = _full(variances), 0
    for part, mean in zip(parts, means, strict=True):
        span = slice(at, at := at + mean.shape[1])
        if hasattr(part, "covariance_matrix"):
            covariance[:, span, span] = plain(part.covariance_matrix)
    return np.hstack(means), covariance


def _full(covariance: Array) -> Array:
    if covariance.ndim == 3:
        return covariance
    return covariance[:, :, None] * np.eye(covariance.shape[1])


def _require_one_dimension(arrays: Sequence[Array]) -> None:
    if len(found := sorted({array.shape[-1] for array in arrays})) > 1:
        raise DataError(f"The inputs differ in dimension ({found}); give every row the same ones.")
