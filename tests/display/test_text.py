import numpy as np
import pandas as pd
import pytest

from budgetfx.display.wording import headline

MATCHED = {"extra_cost": 1.5, "uniform_budget": 25, "extra_cost_low": 1, "extra_cost_high": np.inf}


def test_assumed_noise_stands_beside_every_loss_and_saving(make_result):
    summary = {"assumed_noise": 0.5, "saving": 0.3, "saving_se": 0.01, **MATCHED}
    lines = dict(headline(make_result(summary=summary)))
    for label in ("Test loss", "Uniform's loss", "Saving over uniform", "Extra cost"):
        assert lines[label].endswith("at assumed noise 0.5")


def test_given_noise_is_not_called_assumed(make_result):
    assert "assumed" not in repr(make_result(summary={"assumed_noise": None}))


@pytest.mark.parametrize(
    ("error", "text"),
    [(0.1, "0.4 ± 0.1 (50.0% of uniform's loss)"), (0.3, "0.4 ± 0.3 (not beyond noise)")],
)
def test_saving_is_claimed_only_beyond_two_standard_errors(make_result, error, text):
    assert (
        dict(headline(make_result(summary={"saving": 0.4, "saving_se": error})))[
            "Saving over uniform"
        ]
        == text
    )


@pytest.mark.parametrize(
    ("cut_off", "text"),
    [("", "150.0% (95% interval: 100.0% to unbounded)"), ("more than", "more than 150.0%")],
)
def test_extra_cost_is_an_interval_or_a_bound(make_result, cut_off, text):
    assert (
        dict(headline(make_result(summary={**MATCHED, "cut_off": cut_off})))["Extra cost"] == text
    )


def test_plan_shows_what_to_buy_when_units_are_installed(make_result):
    purchases = pd.DataFrame(
        {
            "installed": [0, 1],
            "buy": [1, 1],
            "fixed_cost": 0,
            "spend": 1,
            "context": ["north", "south"],
        }
    )
    rows = [
        line.split()[:4] for line in repr(make_result(tables={"purchases": purchases})).splitlines()
    ]
    assert ["context", "units", "installed", "buy"] in rows
    assert ["south", "2", "1", "1"] in rows


def test_long_plan_shows_its_largest_rows_and_says_so(make_result):
    text = repr(make_result([f"site{index}" for index in range(3000)]))
    assert "site2999" in text
    assert "30 of 3,000 rows" in text
    assert len(text.splitlines()) < 45


def test_names_cannot_drive_the_terminal(make_result):
    assert "\x1b" not in repr(make_result(["\x1b[2Jname"], notes=("\x1b[2J",)))
