"""The first stage of a kernel model: from bags or beliefs to mean embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DataError, LimitError, SettingError
from budgetfx.core.machine import reuse_freed_memory
from budgetfx.kernels.fourier import bag_features, belief_features, point_features
from budgetfx.kernels.frequencies import draw_frequencies
from budgetfx.kernels.inputs import Beliefs, Inputs, Samples, inverse_or_zero
from budgetfx.regression.settings import FourierFeatures, KernelModel, SetKernel

WIDTHS = 2.0 ** np.arange(2, -10, -1)  # times the root of the number of features
FIRST_WIDTHS, MORE_WIDTHS = 6, 3  # three widths come from one pass over the items
FEATURES = 1024  # puts the kernel's error near 2%
MAX_EXACT_BAGS = 4000  # tuning is cubic in them
MAX_EXACT_WORK = 2.5e10  # 200,000 items of 16 features against themselves
FUNCTION_WORK = 1000  # what one call of a Python kernel counts as
AUTO_EXACT_WORK, AUTO_EXACT_BAGS = 1e9, 1250  # up to here the exact kernel is as quick


def exact_work(bags: Samples, kernel: Any, other_items: int | None = None) -> float:
    """Count pairs of items, each as 1 + features / 64."""
    pairs = float(bags.total) * (bags.total / 2 if other_items is None else other_items)
    return pairs * (FUNCTION_WORK if callable(kernel) else 1 + bags.items.shape[1] / 64)


def resolve_model(model: Any, inputs: Inputs) -> SetKernel | FourierFeatures:
    """Choose a model where none is given, and refuse at once one that cannot be fitted."""
    if model is None:
        exact = isinstance(inputs, Samples) and exact_work(inputs, "gaussian") <= AUTO_EXACT_WORK
        return SetKernel() if exact and len(inputs) <= AUTO_EXACT_BAGS else FourierFeatures()
    if not isinstance(model, SetKernel | FourierFeatures):
        raise SettingError("Regression on bags takes model=set_kernel or model=fourier.")
    if isinstance(model, SetKernel):
        if isinstance(inputs, Beliefs):
            raise SettingError("Gaussian inputs have no items to compare; use model=fourier.")
        if len(inputs) > MAX_EXACT_BAGS or exact_work(inputs, model.kernel) > MAX_EXACT_WORK:
            raise _too_large(inputs, model.kernel)
    return model


def _too_large(bags: Samples, kernel: Any) -> LimitError:
    if callable(kernel):
        calls = f"{MAX_EXACT_WORK / FUNCTION_WORK:,.0f}"
        return LimitError(
            f"A kernel function is limited to {calls} calls and {MAX_EXACT_BAGS:,} bags; "
            "use fewer items, or give them numeric features and use model=fourier."
        )
    return LimitError(
        f"{bags.total:,} items in {len(bags):,} bags are past the exact set kernel's limit "
        f"({MAX_EXACT_BAGS:,} bags, or 200,000 items of 16 features); use model=fourier."
    )


@dataclass(frozen=True)
class Embedding:
    """An item kernel on standardised features: exact, or through its frequencies."""

    kernel: Any
    centre: Array
    factors: Array  # one over each feature's standard deviation
    frequencies: Array | None
    device: str = "cpu"

    @classmethod
    def fit(
        cls, inputs: Inputs, model: SetKernel | FourierFeatures, seed: int, device: str = "cpu"
    ) -> "Embedding":
        if callable(model.kernel):
            return cls(model.kernel, np.empty(0), np.empty(0), None)
        centre, scale = inputs.location()
        frequencies = None
        if isinstance(model, FourierFeatures):
            count, rng = (model.features or FEATURES) // 2, np.random.default_rng(seed)
            frequencies = draw_frequencies(model.kernel, len(centre), count, rng)
        return cls(model.kernel, centre, inverse_or_zero(scale), frequencies, device)

    def widths(self, model: KernelModel) -> list[float]:
        """Return the widths to try, each half the one before."""
        if model.width is not None or callable(self.kernel):
            return [model.width or 1.0]
        return (WIDTHS * np.sqrt(np.count_nonzero(self.factors) or 1)).tolist()

    def vectors(self, inputs: Inputs, widths: Sequence[float]) -> Array:
        """Return widths x rows x features."""
        assert self.frequencies is not None
        frequencies = self.frequencies * self.factors[:, None]
        if isinstance(inputs, Beliefs):
            centred = Beliefs(inputs.mean - self.centre, inputs.covariance)
            return _finite(np.stack([belief_features(centred, frequencies / w) for w in widths]))
        return _finite(
            bag_features(inputs, frequencies, centre=self.centre, widths=widths, device=self.device)
        )

    def of_items(self, items: Array, width: float) -> Array:
        """Return items x features, whose mean over a bag is its vector."""
        assert self.frequencies is not None
        scaled = ((items - self.centre) * self.factors).astype(np.float32)
        return point_features(scaled, (self.frequencies / width).astype(np.float32))

    def grams(self, inputs: Inputs, widths: Sequence[float]) -> Array:
        """Return widths x rows x rows, the inner products of the embeddings."""
        if self.frequencies is not None:
            return np.stack([vectors @ vectors.T for vectors in self.vectors(inputs, widths)])
        from budgetfx.kernels.set_kernel import set_kernel

        bags = self.standardise(inputs)
        return _finite(set_kernel(bags, kernel=self.kernel, widths=widths, device=self.device))

    def reference(self, inputs: Inputs, width: float) -> Samples | Array:
        """Return what must be kept of the training rows to compare new ones with them."""
        if self.frequencies is None:
            return self.standardise(inputs)
        return self.vectors(inputs, [width])[0]

    def against(
        self, inputs: Inputs, reference: Samples | Array, width: float
    ) -> tuple[Array, Array]:
        """Return inner products with the reference rows, and each row's with itself."""
        if not isinstance(reference, Samples):
            vectors = self.vectors(inputs, [width])[0]
            return vectors @ reference.T, (vectors**2).sum(axis=1)
        from budgetfx.kernels.set_kernel import self_products, set_kernel

        bags = self.standardise(inputs)
        if exact_work(bags.take(bags.sizes.argmax(0, keepdims=True)), self.kernel) > MAX_EXACT_WORK:
            raise _too_large(bags, self.kernel)
        options: dict[str, Any] = {"kernel": self.kernel, "widths": [width], "device": self.device}
        options["double"] = True  # a fit to nearly exact labels has weights that magnify rounding
        products = set_kernel(bags, reference, **options)[0]
        return _finite(products), _finite(self_products(bags, **options)[0])

    def standardise(self, bags: Inputs) -> Samples:
        assert isinstance(bags, Samples)
        own = replace(bags.gathered(bags.positions(), bags.sizes), importance=None)
        if callable(self.kernel):
            return own
        return replace(own, items=(own.items - self.centre) * self.factors)


class Ladder:
    """Gram matrices at ever narrower widths; the later ones are computed only if asked for."""

    def __init__(self, embedding: Embedding, inputs: Inputs, widths: list[float]) -> None:
        reuse_freed_memory()
        self.embedding, self.inputs, self.widths = embedding, inputs, widths
        self.first = min(FIRST_WIDTHS, len(widths))
        self.grams = list(embedding.grams(inputs, widths[: self.first]))

    def __getitem__(self, index: int) -> Array:
        while index >= (done := len(self.grams)):
            self.grams += list(
                self.embedding.grams(self.inputs, self.widths[done : done + MORE_WIDTHS])
            )
        return self.grams[index]


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise DataError("The kernel is not finite on these inputs; look for extreme values.")
    return values
