"""Which values count as mistakes, and which as the series' own."""

import numpy as np
import pytest

from darts_cz.simulation.scales import outliers

STEPS = 150


def found(values, *covariates):
    return np.flatnonzero(outliers(values, (), np.reshape(covariates, (-1, STEPS)).T)).tolist()


def test_a_typo_is_found_beside_an_extreme_covariate_that_has_no_such_effect():
    rng = np.random.default_rng(0)
    temperature = rng.normal(size=STEPS)
    temperature[70] = 6
    sales = 20 + 0.5 * temperature + rng.normal(size=STEPS)
    sales[70] *= 10
    assert found(sales, temperature) == [70]


def test_a_far_value_that_its_covariate_accounts_for_is_kept():
    rng = np.random.default_rng(0)
    discount = rng.normal(size=STEPS)
    discount[70] = 30
    sales = 20 + 5 * discount + rng.normal(size=STEPS)
    assert found(sales) == [70] and found(sales, discount) == []


def test_a_typo_is_found_under_a_rare_flag_that_did_nothing_at_other_times():
    sales = np.random.default_rng(0).normal(20, 1, STEPS)
    sales[70] *= 10
    assert found(sales, np.isin(np.arange(STEPS), [20, 70, 110]) * 1.0) == [70]


@pytest.mark.parametrize(("order", "expected"), [(12, []), (40, []), (2000, [71])])
def test_a_slow_movers_large_order_is_kept_unless_it_is_absurd(order, expected):
    sales = np.zeros(STEPS)
    sales[::5] = np.resize([1, 2, 1], STEPS // 5)
    sales[71] = order
    assert found(sales) == expected
