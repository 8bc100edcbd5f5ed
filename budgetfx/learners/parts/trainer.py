"""Gradient descent on a stack of models, each stopped early on its own validation loss."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd
from tqdm.auto import tqdm

from budgetfx.core.arrays import Array
from budgetfx.core.errors import DivergedError, SettingError
from budgetfx.core.losses import Loss
from budgetfx.core.scaling import Scaling
from budgetfx.learners.learner import Fit
from budgetfx.learners.parts.perceptron import Parameters
from budgetfx.learners.setup import Optimizer, Setup, Stream

FIRST_INTERVAL = 40  # steps between validation checks; later an eighth of the steps so far
LEAST_GAIN = 2e-3  # of the loss, for a check to count as progress
BLOW_UP = 1e3  # times the starting loss

UNTRAINED = "state."  # starts the names of what is averaged and kept, but takes no steps

# Both take the parameters and the fixed tensors of the models that are still training.
StackLoss = Callable[[Parameters, Parameters], Tensor]


class TrainingLoss:
    """A loss of standardised outputs and targets, (stack, rows, outputs) -> (stack, rows)."""

    def __init__(self, loss: Loss, scalings: Sequence[Scaling], device: torch.device) -> None:
        self.loss = loss
        self.scalings = stacked([vars(scaling) for scaling in scalings], device)

    def __call__(self, outputs: Tensor, targets: Tensor, fold: Tensor | int = 0) -> Tensor:
        if self.loss.power is not None:
            return self.loss(outputs, targets)
        centre, scale = (part[fold].unsqueeze(-2) for part in self.scalings.values())
        losses = self.loss(
            *torch.broadcast_tensors(*(v * scale + centre for v in (outputs, targets)))
        )
        if losses.shape != outputs.shape[:-1]:
            raise SettingError(
                f"The loss must give a value for each row, not {list(losses.shape)}."
            )
        return losses.float()


def require_finite(losses: Array, ceiling: Array | float = np.inf) -> None:
    if not (np.abs(losses) < ceiling).all():
        raise DivergedError("The fit diverged. Lower optimizer.lr.")


def steps_bar(steps: int, label: str, setup: Setup) -> Iterable[int]:
    """Count the steps. Meanwhile torch's own generator, which dropout draws from, is seeded."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(setup.seed_of(Stream.WEIGHTS, 2))
        yield from tqdm(
            range(1, steps + 1), label, leave=False, disable=not setup.progress, unit="step"
        )


class Descent:
    """An optimizer from whose stack models can be dropped.

    It calls torch's functional updates: the optimizer classes import the compiler, which takes
    longer than a typical fit.
    """

    def __init__(self, parameters: Parameters, optimizer: Optimizer) -> None:
        self.name = optimizer.name
        self.lr = optimizer.lr or (0.05 if self.name == "sgd" else 0.005)
        self.decay = optimizer.weight_decay
        if self.decay is None:
            self.decay = 0.01 if self.name == "adamw" else 0.0
        self.parameters = {
            name: value.detach().clone().requires_grad_(not name.startswith(UNTRAINED))
            for name, value in parameters.items()
        }
        self.first = [torch.zeros_like(value) for value in self._trained()]
        self.second = [torch.zeros_like(value) for value in self._trained()]
        self.counts = [value.new_zeros(()) for value in self._trained()]

    def _trained(self) -> list[Tensor]:
        return [value for value in self.parameters.values() if value.requires_grad]

    def step(self, losses: Tensor, *also: Tensor, pace: float = 1.0) -> Sequence[Tensor]:
        """Lower each model's loss, and return the gradients of the tensors in `also`."""
        values = self._trained()
        gradients = torch.autograd.grad(losses.sum(), [*values, *also], materialize_grads=True)
        own = [gradient.contiguous() for gradient in gradients[: len(values)]]
        common: dict[str, Any] = {
            "lr": self.lr * pace,
            "weight_decay": self.decay,
            "maximize": False,
        }
        with torch.no_grad():
            if self.name == "sgd":
                sgd(
                    values,
                    own,
                    [*self.first],
                    momentum=0.9,
                    dampening=0.0,
                    nesterov=False,
                    **common,
                )
            else:
                adam(
                    *(values, own, self.first, self.second, [], self.counts),
                    fused=True,
                    decoupled_weight_decay=self.name == "adamw",
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.99,
                    eps=1e-8,
                    **common,
                )
        return gradients[len(values) :]

    def keep(self, models: Tensor) -> None:
        self.parameters = {
            name: value.detach()[models].requires_grad_(value.requires_grad)
            for name, value in self.parameters.items()
        }
        self.first = [value[models] for value in self.first]
        self.second = [value[models] for value in self.second]


@dataclass(frozen=True)
class Trained:
    parameters: Parameters
    curves: list[list[tuple[int, float]]]

    def fits(self, units: Array, fixed: Parameters, loss_scale: Array) -> list[Fit]:
        """Split the stack; `loss_scale` takes each curve back to the user's units."""
        arrays = {name: value.cpu().numpy() for name, value in (self.parameters | fixed).items()}
        return [
            Fit(
                units[i],
                {name: value[i] for name, value in arrays.items()},
                [(step, float(loss * loss_scale[i])) for step, loss in self.curves[i]],
            )
            for i in range(len(units))
        ]


def stacked(arrays: Sequence[dict[str, Array]], device: torch.device) -> Parameters:
    return {
        name: torch.as_tensor(np.stack([one[name] for one in arrays]), device=device)
        for name in arrays[0]
    }


def train(
    parameters: Parameters,
    fixed: Parameters,
    batch_loss: StackLoss,
    validation_loss: StackLoss,
    setup: Setup,
    *,
    steps: int | None = None,
    pace: float = 1.0,
    stop_early: bool = True,
    label: str = "fitting",
) -> Trained:
    """Return each model's best running average of weights, the starting weights included.

    Averaging takes the place of a learning-rate schedule, which would need to know when each
    model stops. Nothing here mixes models, so none depends on its stack-mates. Without
    `stop_early` the last average is returned.
    """
    steps = steps or setup.optimizer.max_steps
    descent = Descent(parameters, setup.optimizer)
    average = {name: value.clone() for name, value in parameters.items()}
    best = {name: value.clone() for name, value in parameters.items()}
    first = validation_loss(average, fixed).cpu().numpy()
    lowest, stale, alive = first.copy(), np.zeros(len(first)), np.arange(len(first))
    curves = [[(0, float(loss))] for loss in first]
    check = FIRST_INTERVAL

    for step in steps_bar(steps, label, setup):
        descent.step(batch_loss(descent.parameters, fixed), pace=pace)
        if step % 4 == 0 or step == steps:
            for name, value in descent.parameters.items():
                average[name].lerp_(value.detach(), min(0.25, 40 / step))
        if step < min(check, steps):
            continue
        check = step + max(FIRST_INTERVAL, step // 8)
        checked = validation_loss(average, fixed)
        losses = checked.cpu().numpy()
        require_finite(losses, BLOW_UP * np.maximum(np.abs(first[alive]), 1))
        for model, loss in zip(alive, losses, strict=True):
            curves[model].append((step, float(loss)))
        if not stop_early:
            best = average
            continue
        progress = losses < lowest[alive] - LEAST_GAIN * np.abs(lowest[alive])
        stale[alive] = np.where(progress, 0, stale[alive] + 1)
        better = np.flatnonzero(losses < lowest[alive])
        lowest[alive[better]] = losses[better]
        for name, value in average.items():
            best[name][alive[better]] = value[better]
        going = np.flatnonzero(stale[alive] < setup.optimizer.patience)
        if len(going) == 0:
            break
        if len(going) < len(alive):
            alive, kept = alive[going], torch.as_tensor(going, device=checked.device)
            descent.keep(kept)
            average = {name: value[kept] for name, value in average.items()}
            fixed = {name: value[kept] for name, value in fixed.items()}
    return Trained(best, curves)
