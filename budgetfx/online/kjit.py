"""Kernel just-in-time learning of a message operator (Jitkrittum et al., UAI 2015)."""

import json
import math
import os
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from budgetfx.core.arrays import Array
from budgetfx.core.checks import require_positive
from budgetfx.core.errors import DataError, ResultError, SettingError
from budgetfx.kernels.inputs import Beliefs
from budgetfx.online.bayesian_linear import BayesianLinear
from budgetfx.online.messages import Beta, Gaussian, Message, as_message
from budgetfx.regression.embedding import Embedding
from budgetfx.regression.regressor import FeatureMap
from budgetfx.regression.search import Outer
from budgetfx.regression.settings import MAX_FEATURES, FourierFeatures
from budgetfx.regression.storage import as_plain, feature_map

KJIT_FORMAT = 1
# A model whose weights are all pinned down is sure of everything, right or wrong. So at FULL it is
# refitted with enough features to be ROOMY, and if it can have no more it stops learning.
FULL, ROOMY = 0.6, 0.45
FAMILIES: dict[str, Any] = {"Gaussian": Gaussian, "Beta": Beta}


@dataclass(frozen=True, kw_only=True)
class Settings:
    to: int | None = None  # which incoming message is about the same variable as the answer
    first_batch: int = 300
    threshold: float = -8.5  # the log predictive variance at which the oracle is asked
    noise: float = 1e-4  # variance of the oracle's answers, against a prior variance of 1
    features: int = 300
    outer_features: int = 500  # to start with
    width: float = 0.5  # in standard deviations of the inputs
    outer_width: float = 0.7  # of the kernel on embeddings, whose lengths are at most 1
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive("", first_batch=self.first_batch, noise=self.noise)
        self.model()
        if not self.threshold > math.log(self.noise):
            raise SettingError(
                f"threshold must be above log(noise) = {math.log(self.noise):.3g}, or the oracle "
                "would answer everything."
            )

    def model(self) -> FourierFeatures:
        return FourierFeatures(
            features=self.features,
            outer_features=self.outer_features,
            width=self.width,
            outer_width=self.outer_width,
        )


class KJIT:
    """Stands in for `oracle`, a costly function from incoming messages to one variable's belief.

    The oracle answers a first batch, which scales the kernel. After that it is asked only where the
    regression is unsure, and each answer is learned at once. Keywords are those of `Settings`.
    """

    def __init__(self, oracle: Callable[..., Any], **settings: Any) -> None:
        self.oracle, self.settings = oracle, Settings(**settings)
        self.calls = 0
        self.queries = 0  # of the oracle, the first batch included
        self.log_variance = math.inf  # at the latest call, before any answer was learned
        self._shape: list[str] = []  # the families of the inputs, then of the answer
        self._base: Any = None  # what answers are measured from, if no input will do
        self._answers: list[Array] = []  # moments and then the encoded answer, a row a query
        self._features: FeatureMap | None = None
        self._posterior: BayesianLinear | None = None

    def __call__(self, *incoming: Any) -> Message:
        """Return the variable's new belief."""
        messages = self._checked(incoming)
        moments = np.array([[m.mean for m in messages], [m.variance for m in messages]])
        if self._features is None or self._posterior is None:
            answer = self._ask(incoming, messages)
            self._remember(moments, messages, answer)
            if len(self._answers) >= self.settings.first_batch:
                self._refit(self.settings.outer_features)
        else:
            features = self._features.design(Beliefs(moments[:1], moments[1:])).values[0]
            encoded, variance = self._posterior.predict(features)
            self.log_variance = math.log(variance)
            if self.log_variance < self.settings.threshold:
                answer = self._base_for(messages).decode(*encoded.tolist())
            else:
                answer = self._ask(incoming, messages)
                if self._posterior.used < FULL:
                    self._posterior.update(features, self._remember(moments, messages, answer))
                    if self._posterior.used >= FULL:
                        self._refit(len(features))
        self.calls += 1
        return answer

    def message(self, *incoming: Any) -> Message:
        """Return the outgoing message: the new belief divided by what the variable sent."""
        if self.settings.to is None:
            raise SettingError("A message needs `to`: the position of the variable it goes to.")
        belief: Any = self(*incoming)
        return belief.over(as_message(incoming[self.settings.to]))

    def _checked(self, incoming: tuple[Any, ...]) -> list[Message]:
        messages, to = list(map(as_message, incoming)), self.settings.to
        if not -len(messages) <= (to or 0) < len(messages):
            raise SettingError(f"There are {len(messages)} incoming messages, too few for to={to}.")
        if self._shape and (found := _families(messages)) != self._shape[:-1]:
            raise DataError(f"The incoming messages are {found}, but were {self._shape[:-1]}.")
        return messages

    def _ask(self, incoming: tuple[Any, ...], messages: list[Message]) -> Any:
        answer, to = as_message(self.oracle(*incoming)), self.settings.to
        if not self._shape:
            if to is not None and type(answer) is not type(messages[to]):
                raise DataError(f"The answer's family is not message {to}'s; check `to`.")
            self._shape, self._base = _families([*messages, answer]), answer
        elif (family := type(answer).__name__) != self._shape[-1]:
            raise DataError(f"The oracle gave a {family}, after giving a {self._shape[-1]}.")
        self.queries += 1
        return answer

    def _base_for(self, messages: list[Message]) -> Any:
        return self._base if self.settings.to is None else messages[self.settings.to]

    def _remember(self, moments: Array, messages: list[Message], answer: Any) -> Array:
        encoded = np.array(answer.encode(self._base_for(messages)))
        self._answers.append(np.append(moments, encoded))
        return encoded

    def _refit(self, count: int) -> None:
        """Set the kernel's scale by every answer so far, and fit at least `count` features."""
        settings, rows = self.settings, np.array(self._answers)
        beliefs = Beliefs(*np.split(rows[:, :-2], 2, axis=1))
        embedding = Embedding.fit(beliefs, settings.model(), settings.seed)
        outer = Outer("gaussian", settings.outer_width)
        frequencies = outer.frequencies(
            settings.features, count // 2, np.random.default_rng(settings.seed)
        )
        self._features = FeatureMap(embedding, settings.width, outer, outer_frequencies=frequencies)
        design = self._features.design(beliefs).values
        self._posterior = BayesianLinear.fit(design, rows[:, -2:], settings.noise)
        if self._posterior.used > ROOMY and 2 * count <= MAX_FEATURES:
            self._refit(2 * count)

    def save(self, path: str | Path) -> None:
        """Write all but the oracle as plain arrays; a failed save leaves an older file whole."""
        path, arrays = Path(path).expanduser(), {"answers": np.array(self._answers)}
        about = {
            "format_version": KJIT_FORMAT,
            "settings": asdict(self.settings),
            "progress": [self.calls, self.queries, self.log_variance, self._shape],
            "base": self._base and asdict(self._base),
        }
        if self._posterior is not None:
            about["features"], feature_arrays = as_plain(self._features)
            arrays |= feature_arrays
            arrays |= {"weights": self._posterior.weights, "covariance": self._posterior.covariance}
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with partial.open("wb") as file:
                np.savez(
                    file,
                    allow_pickle=False,
                    about=json.dumps(about, default=np.generic.item),
                    **arrays,
                )
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise ResultError(f"Cannot write {path}: {error.strerror}.") from error

    @classmethod
    def load(cls, path: str | Path, oracle: Callable[..., Any]) -> "KJIT":
        """Resume a saved learner; it goes on exactly as the original would."""
        try:
            with np.load(Path(path).expanduser(), allow_pickle=False) as file:
                arrays = dict(file)
            about = json.loads(str(arrays.pop("about")))
            if about["format_version"] > KJIT_FORMAT:
                raise ResultError(f"{path} is from a newer budgetfx; upgrade this one.")
            learner = cls(oracle, **about["settings"])
            learner.calls, learner.queries, learner.log_variance, learner._shape = about["progress"]
            learner._base = about["base"] and FAMILIES[learner._shape[-1]](**about["base"])
            learner._answers = list(arrays.pop("answers"))
            if "features" in about:
                weights, covariance = arrays.pop("weights"), arrays.pop("covariance")
                learner._posterior = BayesianLinear(weights, covariance, learner.settings.noise)
                learner._features = feature_map(about["features"] | arrays)
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise ResultError(f"{path} is missing, damaged, or not from KJIT.save.") from error
        return learner


def _families(messages: list[Message]) -> list[str]:
    return [type(message).__name__ for message in messages]
