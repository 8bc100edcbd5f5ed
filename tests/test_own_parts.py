"""Users' own modules, losses, allocators and data sets. All data are simulated."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm
from torch import nn
from torch.utils.data import TensorDataset

import budgetfx as bfx

SHORT = bfx.Optimizer(max_steps=400)


def line(rows=4000):
    """y = 1000 + 30 x0 + 30 e, so that with n units the error is N(0, 900 + 900 / (1 + n))."""
    inputs, error = torch.randn(2, rows, 2, generator=torch.Generator().manual_seed(0))
    return bfx.Tensors(inputs, 1000 + 30 * (inputs[:, 0] + error[:, 0]), noise=1, split="random")


SPREAD = (900 + 900 / 11) ** 0.5


class OwnPinball(bfx.Loss):
    name = "mine"

    def __call__(self, predicted, actual):
        return torch.maximum(0.9 * (actual - predicted), 0.1 * (predicted - actual)).mean(-1)


@pytest.mark.parametrize(
    ("loss", "least", "shift"),
    [
        (bfx.Absolute(), 2 * norm.pdf(0), 0),
        (bfx.Pinball(0.9), norm.pdf(norm.ppf(0.9)), norm.ppf(0.9)),
        (OwnPinball(), norm.pdf(norm.ppf(0.9)), norm.ppf(0.9)),
    ],
    ids=["absolute", "pinball", "own"],
)
def test_loss_reaches_its_closed_form(loss, least, shift):
    result = bfx.train(line(20_000), model=bfx.Linear(), loss=loss, budget=bfx.Budget(steps=60))
    assert result.summary["loss"] == pytest.approx(least * SPREAD, rel=0.04)
    assert result.summary["loss_name"] == loss.title
    predicted = bfx.predict(result, torch.zeros(1, 2)).tables["predictions"]["prediction"]
    assert predicted[0] == pytest.approx(1000 + shift * SPREAD, abs=2.5)


@pytest.mark.parametrize(("loss", "cause"), [("huber", "not a loss"), (bfx.LogLoss(), "numbers")])
def test_unusable_loss_is_refused(loss, cause):
    with pytest.raises(bfx.BudgetfxError, match=cause):
        bfx.train(line(100), loss=loss)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.GRU(2, 4, batch_first=True), nn.Linear(4, 1)

    def forward(self, rows):
        return self.out(self.cell(rows[:, None])[0][:, -1]).squeeze(-1)


def layered():
    return nn.Sequential(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Dropout(0.05), nn.Linear(16, 1))


@pytest.mark.parametrize("make", [layered, Recurrent])
def test_module_learns_the_line_and_needs_only_its_shape_again(make, tmp_path):
    torch.manual_seed(0)
    module = make()
    before = copy.deepcopy(module.state_dict())
    budget = bfx.Budget(method="greedy")
    result = bfx.train(line(), model=module, budget=budget, optimizer=bfx.Optimizer(max_steps=300))
    assert result.summary["loss"] == pytest.approx(SPREAD**2, rel=0.12)
    torch.testing.assert_close(module.state_dict(), before)
    bfx.save(result, tmp_path)
    predicted = bfx.predict(tmp_path, torch.tensor([[-1.0, 0], [1, 0]]), model=make())
    assert list(predicted.tables["predictions"]["prediction"]) == pytest.approx([973, 1027], abs=4)
    for other, cause in ((None, "module again"), (nn.Linear(2, 1), "not those of this run")):
        with pytest.raises(bfx.BudgetfxError, match=cause):
            bfx.predict(tmp_path, torch.zeros(1, 2), model=other)


def test_module_works_with_every_allocator_and_repeats_itself():
    settings = {"model": layered(), "optimizer": SHORT, "budget": bfx.Budget(steps=150)}
    methods = bfx.Compare(methods=["paper", "l2"])
    first = bfx.compare(line(1000), compare=methods, **settings)
    assert (first.tables["plans"].query("context == 'x0' and method != 'uniform'").units > 5).all()
    again = bfx.train(line(1000), **settings)
    assert again.summary["loss"] == pytest.approx(first.summary["loss"], rel=1e-3)


def test_images_in_bags_through_an_encoder():
    rng = np.random.default_rng(0)
    level, bag = rng.normal(size=300), np.arange(3600) // 12
    context = np.tile(["clear", "blank"], 1800)
    images = rng.normal(size=(3600, 1, 3, 3)) + (level[bag] * (context == "clear")).reshape(
        -1, 1, 1, 1
    )
    encoder = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten())
    model, budget = bfx.SetNetwork(encoder=encoder, encoder_steps=300), bfx.Budget(total=2)
    result = bfx.train(bfx.TensorBags(images, bag, context, level), model=model, budget=budget)
    assert result.plan.set_index("context")["units"].to_dict() == {"blank": 0, "clear": 2}
    assert result.summary["loss"] == pytest.approx(1 / 19, rel=0.35)
    predicted = bfx.predict(result, (images, bag, context), model=encoder).tables["predictions"]
    assert np.square(predicted["prediction"] - level).mean() < 1 / 19


class Plain:
    def load(self, seed):
        return line().load(seed)

    def fingerprint(self):
        return "line"


def test_plain_class_and_own_allocator_go_through_match():
    def first(learner, market):
        assert learner.problem.test is None
        return [market.total, 0]

    settings = bfx.Match(methods=["gradient"], loss=1100)
    result = bfx.match(Plain(), model=bfx.Linear(), budget=bfx.Budget(method=first), match=settings)
    costs = result.tables["match"].set_index("method")["extra_cost"]
    assert costs["first"] == costs["gradient"] == pytest.approx(1, abs=0.15)
    assert result.tables["sensitivity"]["noise"].unique().tolist() == pytest.approx([1, 0.1, 0.01])


def test_own_allocator_cannot_overspend():
    with pytest.raises(bfx.BudgetfxError, match="more than the budget"):
        bfx.train(line(100), budget=bfx.Budget(method=lambda learner, market: [10, 10]))


@pytest.mark.parametrize("bare", [pd.DataFrame({"a": [1]}), TensorDataset(torch.zeros(3))])
def test_bare_data_are_told_how_to_be_wrapped(bare):
    with pytest.raises(bfx.BudgetfxError, match=r"Table\(frame.*Tensors\("):
        bfx.train(bare)
