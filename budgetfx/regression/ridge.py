"""Ridge regression with a free intercept, tuned by leave-one-out along the whole penalty path.

With the centred Gram matrix U diag(s) U' and a ridge p, the fit is H y for
H = 11'/n + U diag(s / (s + p)) U', and row i's leave-one-out residual is its residual over
1 - H_ii. One eigendecomposition therefore prices every penalty.

With few rows that error is noisy, and its minimum over many candidates is partly luck. In the dual
the same decomposition gives the Gaussian-process evidence, which is steadier but assumes noisy
labels. So, both as shares of the labels' variance, the error that the evidence implies is squared
and added: it counts where much is unexplained, and fades where little is.

Rows with weights w, of mean 1, are multiplied by sqrt(w) once centred, and 1/n becomes w/n.
"""

from dataclasses import dataclass, replace

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.weights import relative

PATH = np.logspace(-12, 1.5, 55)  # ridges tried, as shares of the sum of the eigenvalues


@dataclass(frozen=True)
class Design:
    """Rows as ridge regression sees them."""

    values: Array  # rows x features; in the dual, the kernel against each training row
    diagonal: Array | None = None  # in the dual, the kernel of each row with itself


@dataclass(frozen=True)
class Ridge:
    """A fitted regression, with one ridge per target."""

    centre: Array  # columns of the design
    basis: Array  # columns x rank; takes a centred training row to its row of U diag(s)
    spectrum: Array  # rank
    projected: Array  # rank x targets, U'y
    intercept: Array  # targets
    ridges: Array  # targets
    count: int  # training rows
    shares: Array | None = None  # in the dual, their weights if they have any

    @property
    def inverse(self) -> Array:
        return 1 / (self.spectrum[:, None] + self.ridges)

    @property
    def freedom(self) -> float:
        """The effective number of parameters, for the target that has most."""
        return float((self.spectrum @ self.inverse).max())

    def coordinates(self, design: Design) -> Array:
        return (design.values - self.centre) @ self.basis

    def predict(self, design: Design) -> tuple[Array, Array]:
        """Return predictions and their Gaussian-process variances, each rows x targets."""
        if design.diagonal is None:
            prior = ((design.values - self.centre) ** 2).sum(axis=1)
        else:
            shares = relative(self.shares, self.count) / self.count
            prior = design.diagonal - 2 * design.values @ shares + self.centre @ shares
        coordinates, inverse = self.coordinates(design), self.inverse
        variance = np.maximum(prior[:, None] - coordinates**2 @ inverse, 0)
        mean = self.intercept + coordinates @ (self.projected * inverse)
        return mean, variance + self.ridges / self.count


@dataclass(frozen=True)
class RidgeFit:
    """A regression, and what it would say of each scored training row had it not seen it."""

    ridge: Ridge
    vectors: Array  # scored rows x rank, their rows of U
    targets: Array  # scored rows x targets
    residuals: Array  # scored rows x targets, left out
    slack: Array  # scored rows x targets, 1 - H_ii
    shares: Array  # scored rows x 1, their weights
    error: float  # mean over targets of the log relative error that chose their ridges
    score: float  # the same with the evidence added; lower is better

    def left_out(self) -> tuple[Array, Array]:
        """Return `Ridge.predict` of each scored row, as fitted without it."""
        return self.targets - self.residuals, self.ridge.ridges * (1 / self.slack - 1) / self.shares

    def predict_without(self, rows: Array, design: Design) -> tuple[Array, Array]:
        """Return `Ridge.predict` of each design row, as fitted without the matching scored row."""
        ridge = self.ridge
        mean, variance = ridge.predict(design)
        shares, near = self.shares[rows], self.vectors[rows] * ridge.coordinates(design)
        pull = shares / ridge.count + np.sqrt(shares) * (near @ ridge.inverse)
        more = pull**2 * ridge.ridges / (shares * self.slack[rows])
        return mean - pull * self.residuals[rows], variance + more


@dataclass(frozen=True)
class RidgePath:
    """A decomposed problem, from which the fit at any penalty follows cheaply."""

    centre: Array
    basis: Array
    spectrum: Array
    projected: Array
    intercept: Array
    count: int
    vectors: Array
    targets: Array
    floor: float = 0.0  # below this ridge, rounding in the Gram matrix would be fitted
    shares: Array | None = None  # the scored rows' weights, whose mean over all rows is 1
    is_dual: bool = False

    @classmethod
    def dual(cls, gram: Array, targets: Array, weights: Array | None = None) -> "RidgePath":
        count, shares = len(gram), relative(weights, len(gram))
        centre, intercept, roots = (
            shares @ gram / count,
            shares @ targets / count,
            shares[:, None] ** 0.5,
        )
        centred = gram - centre - (centre - centre @ shares / count)[:, None]
        # Lift the intercept's eigenvector clear of the others, so that it can be dropped.
        centred += (2 * np.linalg.norm(centred) * shares.max() or 1.0) / count
        values, vectors = np.linalg.eigh(centred if weights is None else roots * centred * roots.T)
        values, vectors = values[:-1], vectors[:, :-1]
        basis = vectors if weights is None else roots * vectors
        return cls(
            *(centre, basis, np.maximum(values, 0), basis.T @ (targets - intercept), intercept),
            *(count, vectors, targets),
            floor=max(-10 * values[0], 1e-13 * np.abs(gram).max()),
            shares=None if weights is None else shares,
            is_dual=True,
        )

    @classmethod
    def primal(
        cls, scatter: Array, cross: Array, centre: Array, intercept: Array, count: int
    ) -> "RidgePath":
        """From centred sums of products. No row is scored until `vectors` and `targets` are set."""
        values, axes = np.linalg.eigh(scatter)
        kept = values > 1e-13 * max(values[-1], 1e-15)
        values, whiten = values[kept], axes[:, kept] / np.sqrt(values[kept])
        none = np.empty((0, 0))
        return cls(centre, whiten * values, values, whiten.T @ cross, intercept, count, none, none)

    def weights(self, penalties: Array) -> Array:
        """Return penalties x columns x targets, which apply to centred rows."""
        return self.basis @ (
            self.projected / (self.spectrum + self.count * penalties[:, None])[..., None]
        )

    def fit(
        self, penalty: float | None = None, validation: tuple[Design, Array] | None = None
    ) -> RidgeFit:
        """Fit with the given lambda, or the best by leave-one-out, or by a validation set."""
        if penalty is None:
            path = np.unique(np.maximum(PATH * (self.spectrum.sum() or 1.0), self.floor))[::-1]
        else:
            path = np.array([penalty * self.count])
        inverse = 1 / (self.spectrum[:, None] + path)  # rank x path
        squares = self.vectors**2
        shares = (np.ones(len(squares)) if self.shares is None else self.shares)[:, None]
        # Summing what the ridge shrinks away, not what it keeps, avoids cancellation near H = I.
        outside = np.maximum(1 - shares / self.count - squares.sum(axis=1, keepdims=True), 0)
        slack = np.maximum(outside + squares @ (path * inverse), 1e-300)
        unexplained = shares**0.5 * (self.targets - self.intercept) - self.vectors @ self.projected
        if validation is not None:
            coordinates = (validation[0].values - self.centre) @ self.basis
        chosen, residuals, marks = [], [], []
        for target, projected in enumerate(self.projected.T):
            weights = projected[:, None] * inverse
            left_out = (unexplained[:, [target]] + self.vectors @ (weights * path)) / slack
            judged = left_out
            if validation is not None:
                judged = validation[1][:, [target]] - self.intercept[target] - coordinates @ weights
            spread = float(np.cov(self.targets[:, target], bias=True, aweights=self.shares))
            spread *= bool(np.ptp(self.targets[:, target]))
            # A constant target says nothing about kernels.
            error = (judged**2).mean(axis=0) / spread if spread else np.ones(len(path))
            score = error = np.maximum(error, 1e-300)
            if spread and validation is None and self.is_dual:
                evidence = projected @ weights * np.exp(-np.log(inverse).mean(axis=0))
                score = error + (evidence / (self.count * spread)) ** 2
            chosen.append(int(score.argmin()))
            residuals.append(left_out[:, chosen[-1]])
            marks.append((error[chosen[-1]], score[chosen[-1]]))
        ridge = Ridge(
            self.centre,
            self.basis,
            self.spectrum,
            self.projected,
            self.intercept,
            path[chosen],
            self.count,
            self.shares if self.is_dual else None,
        )
        return RidgeFit(
            ridge,
            self.vectors,
            self.targets,
            np.stack(residuals, 1) / shares**0.5,
            slack[:, chosen],
            shares,
            *np.log(marks).mean(axis=0),
        )


class RidgeSums:
    """Sums over batches of features, so that the primal problem needs no more than one batch."""

    def __init__(self, targets: Array, weights: Array | None = None) -> None:
        self.targets, self.shares = targets, relative(weights, len(targets))
        self.intercept = self.shares @ targets / len(targets)
        self.seen = 0
        self.scored: list[tuple[Array, Array, Array]] = []

    def add(self, features: Array, scored: Array | slice) -> None:
        """Take the next rows, keeping those at `scored` for leave-one-out."""
        rows = slice(self.seen, self.seen + len(features))
        targets, roots = self.targets[rows], np.sqrt(self.shares[rows])
        if not self.seen:
            self.origin = features.mean(axis=0)  # near the true mean, so that centring is stable
            self.total = np.zeros_like(self.origin)
            self.outer = np.zeros((len(self.origin), len(self.origin)))
            self.cross = np.zeros((len(self.origin), targets.shape[1]))
        shifted = roots[:, None] * (features - self.origin)
        self.total += roots @ shifted
        self.outer += shifted.T @ shifted
        self.cross += shifted.T @ (roots[:, None] * (targets - self.intercept))
        self.scored.append((features[scored], targets[scored], roots[scored]))
        self.seen += len(features)

    def path(self) -> RidgePath:
        shift = self.total / self.seen
        scatter, centre = self.outer - np.outer(shift, self.total), self.origin + shift
        path = RidgePath.primal(scatter, self.cross, centre, self.intercept, self.seen)
        features, targets, roots = (np.concatenate(part) for part in zip(*self.scored, strict=True))
        vectors = roots[:, None] * (features - centre) @ path.basis / path.spectrum
        return replace(path, vectors=vectors, targets=targets, shares=roots**2)
