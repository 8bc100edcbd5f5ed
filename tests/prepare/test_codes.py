import numpy as np
import pandas as pd
import pytest

from budgetfx.core.errors import DataError
from budgetfx.prepare.codes import find_codes


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def planted(values, code, count=40):
    return np.concatenate([values, np.full(count, code, dtype=values.dtype)])


def found(values, stated=(), readings=()):
    return find_codes({"x": values}, stated, readings)[0].found.get("x", [])


@pytest.mark.parametrize("code", [-200, -999, -9999.9, -32768, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_plain_code_becomes_a_hole_and_is_named(code, dtype, generator):
    values = planted(generator.normal(15, 5, 1000).astype(dtype), code)
    cleared, notes = find_codes({"x": values}, [], [])[0].clear(pd.DataFrame({"x": values}))
    assert cleared.x.isna().tolist() == [False] * 1000 + [True] * 40
    assert notes[0].startswith(f"{code:g} was read as missing: 40 cells")


def test_a_negative_code_is_plain_among_positive_readings(generator):
    assert found(planted(generator.uniform(2, 1500, 1000), -200)) == [-200]


def test_codes_at_both_ends_and_side_by_side(generator):
    values = planted(planted(planted(generator.normal(size=500), -999), -9999), 1e30)
    assert sorted(found(values)) == [-9999, -999, 1e30]


@pytest.mark.parametrize("values", [[9999], [-9999], [812.5], [-700.1, 650.2], [431.7, 431.7]])
def test_a_cell_or_two_that_hold_the_variance_are_asked_about(values, generator):
    with pytest.raises(DataError, match=str(values[0])):
        found(np.append(generator.normal(20, 3, 500), values))


def test_one_column_settles_another(generator):
    columns = {
        "plain": planted(generator.normal(size=500), -200),
        "near": planted(generator.uniform(-50, 900, 500), -200),
        "spans it": planted(generator.normal(0, 400, 500), -200),
    }
    assert find_codes(columns, [], [])[0].found == {"plain": [-200], "near": [-200]}


@pytest.mark.parametrize("code", [-127, 85, -999.25, 99, 999, 9999, 65535])
def test_a_doubtful_value_is_refused_until_settled(code, generator):
    values = planted(generator.normal(15, 2, 1000), code)
    with pytest.raises(DataError, match=rf"dataset.missing=\[{code}\].*not_missing"):
        found(values)
    assert found(values, stated=[code]) == found(values, readings=[code]) == []


REAL = {
    "rain": lambda g: g.exponential(5, 2000).round(1) * (g.random(2000) < 0.2),
    "saturates at 999": lambda g: np.minimum(g.lognormal(4, 1.5, 2000).round(), 999),
    "clipped both ways": lambda g: np.clip(g.normal(0, 80, 2000), -100, 99).round(),
    "one storm": lambda g: np.append(g.geometric(0.5, 120) / 5 * (g.random(120) < 0.2), 80.4),
    "claims": lambda g: g.lognormal(5, 2.5, 200).round(2),
    "cauchy": lambda g: g.standard_cauchy(300),
    "fog": lambda g: np.where(g.random(500) < 0.1, 100, g.normal(45, 2, 500).round(1)),
    "valve": lambda g: np.append(g.uniform(0, 2, 500).round(1), [100, 100]),
    "ratings": lambda g: g.integers(1, 6, 300),
    "counts": lambda g: g.poisson(3, 2000),
    "heavy tails": lambda g: g.standard_t(2, 2000).round(),
    "dial": lambda g: g.choice([-100, 0, 10, 20], 2000),
    "switch": lambda g: g.choice([-100, 100], 2000),
}


@pytest.mark.parametrize("kind", REAL)
def test_real_readings_pass(kind, generator):
    assert not any(found(REAL[kind](generator)) for _ in range(20))


def test_far_off_zeros_are_kept_and_pointed_out(generator):
    codes, notes = find_codes({"hPa": planted(generator.normal(1010, 9, 500), 0)}, [], [])
    assert not codes.found
    assert "dataset.missing=[0]" in notes[0]
