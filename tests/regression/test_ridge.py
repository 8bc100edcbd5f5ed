import numpy as np
import pytest
from sklearn.linear_model import Ridge

from budgetfx.regression.ridge import Design, RidgePath, RidgeSums

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(3, 1, (25, 6)), RNG.normal(3, 1, (25, 6))
Y = X[:, :2] + RNG.normal(size=(25, 2)) * [0.05, 3] + 100
PENALTY = 0.1


def dual(x=X, y=Y):
    return RidgePath.dual(x @ x.T, y), lambda rows: Design(rows @ x.T, (rows**2).sum(axis=1))


def primal(x=X, y=Y):
    moments = RidgeSums(y)
    for batch in np.array_split(x, 3):
        moments.add(batch, slice(None))
    return moments.path(), Design


@pytest.mark.parametrize("form", [dual, primal])
def test_predictions_are_ridge_with_an_intercept(form):
    path, design = form()
    mean, variance = path.fit(PENALTY).ridge.predict(design(NEW))
    np.testing.assert_allclose(mean, Ridge(alpha=PENALTY * 25).fit(X, Y).predict(NEW))
    rows, new = (np.insert(each, 0, 1, axis=1) for each in (X, NEW))
    precision = rows.T @ rows / (PENALTY * 25) + np.diag([0.0] + [1.0] * 6)
    np.testing.assert_allclose(variance[:, 0], np.diag(new @ np.linalg.solve(precision, new.T)))


@pytest.mark.parametrize("form", [dual, primal])
def test_leaving_a_row_out_equals_refitting_without_it(form):
    path, design = form()
    fit = path.fit(PENALTY)
    at_own, at_new = fit.left_out(), fit.predict_without(np.arange(25), design(NEW))
    for row in (0, 11):
        rest, rest_design = form(np.delete(X, row, 0), np.delete(Y, row, 0))
        refit = rest.fit(PENALTY * 25 / 24).ridge
        for found, points in ((at_own, X), (at_new, NEW)):
            expected = refit.predict(rest_design(points))
            np.testing.assert_allclose(np.array(found)[:, row], np.array(expected)[:, row])


def test_a_noisier_target_gets_a_larger_penalty():
    clean, noisy = dual()[0].fit().ridge.ridges
    assert noisy > 100 * clean


def test_a_validation_set_overrules_leave_one_out():
    path, design = dual()
    flat = np.tile(Y.mean(axis=0), (25, 1))
    fit = path.fit(validation=(design(NEW), flat))
    np.testing.assert_allclose(fit.ridge.predict(design(NEW))[0], flat, atol=0.05)
