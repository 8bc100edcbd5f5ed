import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch import distributions

from budgetfx.core.errors import DataError, ResultError, SettingError
from budgetfx.online import kjit
from budgetfx.online.bayesian_linear import BayesianLinear
from budgetfx.online.kjit import KJIT
from budgetfx.online.messages import Beta, Gaussian
from budgetfx.online.oracles import logistic_by_quadrature, skill_update

SMALL = {"first_batch": 60, "features": 100, "outer_features": 200}


def messages(count, seed, centre=0.0):
    rng = np.random.default_rng(seed)
    return [
        (Gaussian(rng.normal(centre), rng.uniform(0.5, 2)), Beta(*rng.permutation([1, 2])))
        for _ in range(count)
    ]


def trained(oracle=logistic_by_quadrature, count=400, **settings):
    learner = KJIT(oracle, **{"to": 0} | SMALL | settings)
    for pair in messages(count, 0):
        learner(*pair)
    return learner


def test_rank_one_updates_equal_a_batch_fit():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(80, 30)) / 5, rng.normal(size=(80, 2))
    online = BayesianLinear.fit(features[:10], targets[:10], 1e-4)
    for row in range(10, 80):
        online.update(features[row], targets[row])
    covariance = np.linalg.inv(np.eye(30) + features.T @ features / 1e-4)
    np.testing.assert_allclose(online.covariance, covariance, atol=1e-10)
    np.testing.assert_allclose(online.weights, covariance @ features.T @ targets / 1e-4, atol=1e-7)


@pytest.mark.parametrize("to", [0, None])
def test_it_answers_well_and_seldom_asks(to):
    learner = trained(to=to)
    asked = learner.queries
    divergences = [logistic_by_quadrature(*pair).kl(learner(*pair)) for pair in messages(300, 1)]
    assert max(divergences) < 1e-3
    assert learner.queries - asked < 30


def test_it_asks_about_something_new_and_then_knows_it():
    learner, new = trained(), messages(1, 1, centre=12)[0]
    asked = learner.queries
    assert learner(*new) == logistic_by_quadrature(*new)
    assert learner.log_variance > -3
    assert logistic_by_quadrature(*new).kl(learner(*new)) < 1e-4
    assert learner.queries == asked + 1


@pytest.mark.parametrize("most", [4096, 20])
def test_it_never_grows_sure_by_running_out_of_features(most, monkeypatch):
    monkeypatch.setattr(kjit, "MAX_FEATURES", most)
    learner = KJIT(skill_update, to=0, first_batch=3, features=100, outer_features=20)
    rng = np.random.default_rng(0)
    for step in range(400):
        pair = [Gaussian(rng.normal(25, step / 40), rng.uniform(10, 20)) for _ in range(2)]
        assert skill_update(*pair).kl(learner(*pair)) < 0.01


@pytest.mark.parametrize("count", [0, 20, 200])
def test_a_saved_learner_goes_on_as_the_original(count, tmp_path):
    learner = trained(count=count)
    learner.save(tmp_path / "link.npz")
    resumed = KJIT.load(tmp_path / "link.npz", logistic_by_quadrature)
    later = messages(100, 1, centre=2)
    assert [resumed(*pair) for pair in later] == [learner(*pair) for pair in later]
    assert (resumed.calls, resumed.queries) == (learner.calls, learner.queries)


def test_a_damaged_file_is_refused(tmp_path):
    trained(count=70).save(path := tmp_path / "link.npz")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ResultError, match="damaged"):
        KJIT.load(path, logistic_by_quadrature)


@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_any_output_makes_a_proper_message(first, second):
    gaussian, beta = Gaussian(1, 2), Beta(3, 4)
    assert 0 < gaussian.decode(first, second).over(gaussian).variance < math.inf
    assert min(vars(beta.decode(first, second).over(beta)).values()) > 0


def test_the_message_times_the_incoming_one_is_the_belief():
    z, p = Gaussian(0.3, 1.5), Beta(2, 1)
    message, belief = KJIT(logistic_by_quadrature, to=0).message(z, p), logistic_by_quadrature(z, p)
    assert 1 / message.variance + 1 / z.variance == pytest.approx(1 / belief.variance)
    assert message.mean / message.variance + 0.2 == pytest.approx(belief.mean / belief.variance)


def test_an_oracle_may_speak_torch_and_answer_with_a_beta():
    def oracle(rate, p):
        return distributions.Beta(p.concentration1 + rate.mean, p.concentration0)

    learner, rng = KJIT(oracle, to=1, **SMALL), np.random.default_rng(0)
    for shape in rng.uniform(1, 3, 100):
        belief = learner(distributions.Gamma(shape, 1.0), distributions.Beta(2.0, 3.0))
    assert (belief.a, belief.b) == pytest.approx((2 + shape, 3), rel=0.01)
    assert learner.queries < 70


def test_an_improper_answer_is_refused_and_not_learned():
    learner = trained()
    asked, new = learner.queries, messages(1, 1, centre=12)[0]
    learner.oracle = lambda z, p: distributions.Normal(math.nan, 1.0, validate_args=False)
    with pytest.raises(DataError, match="improper"):
        learner(*new)
    learner.oracle = logistic_by_quadrature
    assert (learner(*new), learner.queries) == (logistic_by_quadrature(*new), asked + 1)


def test_misuse_is_named():
    z, p = messages(1, 0)[0]
    with pytest.raises(DataError, match="but were"):
        trained(count=1)(p, z)
    with pytest.raises(DataError, match="check `to`"):
        KJIT(logistic_by_quadrature, to=1)(z, p)
    with pytest.raises(SettingError, match="needs `to`"):
        KJIT(logistic_by_quadrature).message(z, p)
    with pytest.raises(SettingError, match="log\\(noise\\)"):
        KJIT(logistic_by_quadrature, threshold=-10)
