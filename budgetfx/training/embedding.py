"""Ridge regression on the mean embedding of what a plan collects.

Items are compared by k(x, x') (1 + apart^2 [same context]): contexts share their weights as far
as the data allow, which is what lets a survey with few bags be fitted at all.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from budgetfx.kernels.frequencies import draw_frequencies
from budgetfx.limits import require_memory
from budgetfx.measurement.sampled import observe_collected
from budgetfx.models.kernel_settings import Fourier
from budgetfx.models.scaling import Scaling
from budgetfx.problem import Array, BagProblem, Bags
from budgetfx.training.bags import BagLearner
from budgetfx.training.learner import Fit, Setup, Stream
from budgetfx.training.score import log_softmax

if TYPE_CHECKING:
    from budgetfx.training.trainer import Surrogate

FEATURES = 48
APART = (0.3, 3.0)
PENALTIES = np.geomspace(1e-5, 3, 13)
SHARPNESS = np.geomspace(2, 32, 5)  # turns least-squares scores of classes into logits


def embed(frequencies: Array, scaling: Scaling, items: Array, contexts: Array) -> Array:
    """A constant, the features, and their sines and cosines, each part of norm near 1."""
    scaled = scaling.apply(items).astype(np.float32)
    phases = scaled @ frequencies
    waves = np.hstack([np.cos(phases), np.sin(phases)]) / np.float32(phases.shape[1] ** 0.5)
    return np.hstack(
        [np.ones_like(scaled[:, :1]), scaled / np.float32(scaled.shape[1] ** 0.5), waves]
    )


def design(sums: Array, counts: Array) -> Array:
    """Each context's part of the bag's mean embedding: rows x (contexts x width).

    The place of the constant goes to the context's count, squashed: that a bag has few of some
    kind of item, or none, is evidence too.
    """
    parts = sums / np.maximum(counts.sum(axis=1), 1)[:, None, None]
    parts[:, :, 0] = 0.6 * counts / (1 + counts)
    return parts.reshape(len(parts), -1)


def ridge_path(gram: Array, cross: Array, contexts: int) -> Iterator[Array]:
    """Yield weights for every sharing and penalty, from one decomposition for each sharing."""
    for apart in APART:
        values, vectors = np.linalg.eigh((1 + apart**2 * np.eye(contexts)) / (1 + apart**2))
        root = np.kron(vectors * np.sqrt(values), np.eye(len(gram) // contexts))
        spectrum, basis = np.linalg.eigh(root.T @ gram @ root)
        basis = root @ basis
        projected = basis.T @ cross
        for penalty in PENALTIES[::-1]:
            yield basis @ (projected / (np.maximum(spectrum, 0)[:, None] + penalty))


class EmbeddingLearner(BagLearner):
    kind = "embedding"
    placements = 12

    def __init__(self, problem: BagProblem, setup: Setup, model: Fourier) -> None:
        super().__init__(problem, setup)
        count, rng = (model.features or FEATURES) // 2, setup.rng(Stream.WEIGHTS)
        # Without a given width, a spread of widths lets the ridge weigh coarse against fine.
        widths = model.width or self.features**0.5 * rng.permutation(np.geomspace(0.5, 2, count))
        frequencies = draw_frequencies(model.kernel, self.features, count, rng) / widths
        self.frequencies = frequencies.astype(np.float32)
        self.statistic = partial(embed, self.frequencies, self.items)
        self.width = 1 + self.features + 2 * count
        self.held_bags = len(
            np.unique(self.sampler(problem.validation, Stream.VALIDATION).draws.blocks)
        )
        columns = self.width * len(problem.contexts)
        remedy = "Lower model.features, or use model=set_network."
        require_memory(48 * columns**2 + 400_000 * columns, "The Fourier model", remedy)

    def outputs(self, arrays: dict[str, Array], sums: Array, counts: Array) -> Array:
        return design(sums, counts) @ arrays["weights"] + arrays["intercept"]

    def _fit(self, units: Array) -> list[Fit]:
        return [self._fit_one(plan) for plan in units]

    def _fit_one(self, units: Array) -> Fit:
        sums, counts = self.observe(units, self.problem.train, Stream.TRAIN)
        used = counts.any(axis=0) | (not counts.any())
        held_sums, held_counts = self.observe(units, self.problem.validation, Stream.VALIDATION)
        weights, intercept = self.ridge(
            design(sums[:, used], counts[:, used]),
            self.sampler(self.problem.train, Stream.TRAIN).draws.targets,
            design(held_sums[:, used], held_counts[:, used]),
            self.sampler(self.problem.validation, Stream.VALIDATION).draws.targets,
        )
        full = np.zeros((len(units) * self.width, len(intercept)))
        full[np.repeat(used, self.width)] = weights
        return Fit(units, {"weights": full, "intercept": intercept})

    def ridge(
        self,
        inputs: Array,
        targets: Array,
        held: Array,
        held_targets: Array,
        noise: Array | float = 0,
    ) -> tuple[Array, Array]:
        """Return weights and an intercept, averaged over the path by held-out likelihood.

        A few bags cannot tell neighbouring penalties apart, and picking one would add their luck.
        `noise` is a covariance that the inputs will carry and do not show.
        """
        centre, goal = inputs.mean(axis=0, dtype=float), self.targets.apply(targets)
        inputs, held, level = inputs - centre, held - centre, goal.mean(axis=0)
        gram, cross = inputs.T @ inputs / len(inputs), inputs.T @ (goal - level) / len(inputs)
        path = np.stack(list(ridge_path(gram + noise, cross, len(gram) // self.width)))
        scores = np.tensordot(path, held, (1, 1))  # path x outputs x rows
        if self.problem.loss == "squared":
            errors = scores - (self.targets.apply(held_targets) - level).T
            losses = np.square(errors).mean(axis=2).sum(axis=1)
            losses += np.einsum("pft,fpt->p", path, np.dot(noise, path)) if np.ndim(noise) else 0
            surprise = 0.5 * np.log(losses + 1e-300)
        else:
            level = np.log(np.maximum(self.targets.centre, 1e-4))
            path, scores = (
                np.concatenate([k * part for k in SHARPNESS]) for part in (path, scores)
            )
            likelihoods = log_softmax(scores + level[:, None], axis=1) * held_targets.T
            surprise = -likelihoods.mean(axis=2).sum(axis=1)
        belief = np.exp(-self.held_bags * (surprise - surprise.min()))
        weights = np.tensordot(belief / belief.sum(), path, 1)
        return weights, level - centre @ weights

    def weight_norms(self, fit: Fit) -> Array:
        return np.linalg.norm(fit.arrays["weights"], axis=1).reshape(-1, self.width).mean(axis=1)

    def surrogate(self, *, published: bool) -> "Surrogate":
        import torch

        from budgetfx.training.bag_surrogate import BagSurrogate, plain_head, published_head

        def encode(
            parameters: dict[str, torch.Tensor], items: Array, contexts: Array
        ) -> torch.Tensor:
            # Scaled so that a feature's variance is near the v = 1 that the paper assumes.
            values = self.statistic(items, contexts)[None] * np.float32(self.width**0.5)
            return torch.as_tensor(values, device=parameters["head_bias0"].device)

        start = published_head(self, self.width, hidden=[])
        return BagSurrogate(self, published, start, encode, plain_head, 1_500)

    def export(self, fit: Fit) -> dict[str, Array]:
        return super().export(fit) | {"frequencies": self.frequencies}

    @staticmethod
    def predict(arrays: dict[str, Array], collected: Bags) -> Array:
        statistic = partial(embed, arrays["frequencies"], Scaling.restore(arrays, "item"))
        observed = observe_collected(collected, statistic, arrays["wanted"])
        scaled = design(*observed) @ arrays["weights"] + arrays["intercept"]
        return Scaling.restore(arrays, "target").undo(scaled)
