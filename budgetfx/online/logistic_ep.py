"""Expectation propagation for Bayesian logistic regression, with any operator at the link."""

from collections.abc import Callable

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.online.messages import Beta, Gaussian

OBSERVED = (Beta(1, 2), Beta(2, 1))  # what a label of 0 or 1 tells its probability


def logistic_ep(
    inputs: Array,
    labels: Array,
    operator: Callable[[Gaussian, Beta], Gaussian],
    iterations: int = 10,
) -> tuple[Array, Array]:
    """Return the weights' posterior mean and covariance, from a N(0, I) prior.

    `operator` gives the belief about z = w'x from its cavity and the label's message: an oracle,
    or a `KJIT` around one.
    """
    mean, covariance = np.zeros(inputs.shape[1]), np.eye(inputs.shape[1])
    precisions, shifts = [0.0] * len(inputs), [0.0] * len(inputs)  # each row's natural parameters
    for _ in range(iterations):
        for row in np.flatnonzero(inputs.any(axis=1)).tolist():
            direction = covariance @ inputs[row]
            centre, variance = float(inputs[row] @ mean), float(inputs[row] @ direction)
            precision = 1 / variance - precisions[row]
            cavity = Gaussian((centre / variance - shifts[row]) / precision, 1 / precision)
            message = operator(cavity, OBSERVED[int(labels[row])]).over(cavity)
            precisions[row], shifts[row] = 1 / message.variance, message.mean / message.variance
            new_variance = 1 / (precision + precisions[row])
            new_centre = new_variance * (precision * cavity.mean + shifts[row])
            mean += direction * ((new_centre - centre) / variance)
            covariance += np.outer(direction, direction * ((new_variance - variance) / variance**2))
    return mean, covariance
