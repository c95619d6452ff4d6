import numpy as np
import pytest
from statsmodels.nonparametric.kernel_regression import KernelReg

from lendfolio.valuation.kernel import Kernel, choose_bandwidth


def past(kind, count=1500):
    rng = np.random.default_rng(1)
    x = rng.beta(2, 9, count)
    y = np.where(rng.random(count) < x, -0.4 * rng.random(count), 0.1)
    if kind == "ties":
        x = x.round(2)
    if kind == "outliers":
        x[:3] = 40, -25, 0.9
    return x, y


def reference(x, y, bandwidth):
    return KernelReg(y, x, "c", reg_type="lc", bw=[bandwidth], rng=0)


@pytest.mark.parametrize("kind", ["plain", "ties", "outliers"])
@pytest.mark.parametrize("bandwidth", [0.01, 0.05, None])
def test_mean_and_deviation_agree_with_statsmodels(kind, bandwidth):
    x, y = past(kind)
    kernel = Kernel.fit(x, np.column_stack([y, y * y]), bandwidth)
    outside = kernel.bandwidth * np.array([0.5, 3, 10, 20])
    listings = np.r_[np.linspace(0, 0.9, 150), x[:20], x.min() - outside, x.max() + outside]
    mean, square = (reference(x, target, kernel.bandwidth).fit(listings)[0] for target in (y, y * y))
    ours, our_square = kernel.predict(listings).T
    assert ours == pytest.approx(mean, abs=1e-4)
    assert np.sqrt(np.abs(our_square - ours**2)) == pytest.approx(np.sqrt(np.abs(square - mean**2)), abs=1e-4)


def exact_leave_one_out(x, y, bandwidth):
    weights = np.exp(-0.5 * ((x[:, None] - x) / bandwidth) ** 2) * (1 - np.eye(x.size))
    return weights @ y / weights.sum(axis=1)


@pytest.mark.parametrize("kind", ["plain", "ties"])
def test_bandwidth_has_the_least_leave_one_out_error(kind):
    x, y = past(kind, 700)
    errors = [np.mean((y - exact_leave_one_out(x, y, h)) ** 2) for h in np.geomspace(0.01, 0.5, 40)]
    assert np.mean((y - exact_leave_one_out(x, y, choose_bandwidth(x, y))) ** 2) < min(errors) * 1.0005


def test_far_outliers_do_not_move_the_bandwidth():
    assert choose_bandwidth(*past("outliers")) == pytest.approx(choose_bandwidth(*past("plain")), rel=0.3)


def test_leave_one_out_matches_the_direct_formula():
    x, y = past("plain", 500)
    held_out = Kernel.fit(x, y[:, None], 0.08).leave_one_out(x, y[:, None])
    assert held_out[:, 0] == pytest.approx(exact_leave_one_out(x, y, 0.08), abs=3e-4)


def test_a_value_does_not_depend_on_the_other_listings():
    x, y = past("outliers")
    kernel = Kernel.fit(x, y[:, None])
    assert np.array_equal(kernel.predict(x)[5:9].round(12), kernel.predict(x[5:9]).round(12))


def test_identical_loans_and_very_distant_listings_get_the_mean():
    kernel = Kernel.fit(np.full(4, 0.2), np.array([[0.1], [0.1], [-0.3], [0.1]]))
    assert kernel.predict(np.array([0.2, 1e6]))[:, 0] == pytest.approx([0, 0])
    assert kernel.predict(np.array([])).shape == (0, 1)


def test_a_prior_keeps_a_few_lucky_neighbours_from_setting_the_value():
    x, y = np.r_[np.zeros(997), 5, 5, 5], np.r_[np.zeros(997), 1, 1, 1]
    kernel = Kernel.fit(x, y[:, None], bandwidth=0.1, prior=200)
    assert kernel.predict(np.array([5.0]))[0, 0] == pytest.approx((3 + 200 * 0.003) / 203)
