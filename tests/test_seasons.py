"""The season detector that `compare`, `Forecaster`, ETS and `simulate` share."""

import numpy as np
import pytest
from scipy.stats import f_oneway

from darts_cz.seasons import find_season


def patterned(period, steps, seed=0, size=2.0):
    rng = np.random.default_rng(seed)
    return size * np.resize(rng.normal(size=period), steps) + rng.normal(size=steps).cumsum()


@pytest.mark.parametrize("period", [5, 7, 12, 24, 45])
def test_it_finds_a_period_that_no_dates_suggest_and_not_a_multiple(period):
    found = [find_season([patterned(period, 400, seed)], [], 150) for seed in range(5)]
    assert found == [period] * 5


@pytest.mark.parametrize("as_walk", [False, True])
def test_it_seldom_finds_one_in_noise(as_walk):
    noise = np.random.default_rng(0).normal(size=(60, 120))
    lines = noise.cumsum(axis=1) if as_walk else noise
    assert np.mean([find_season([line], [], 60) > 1 for line in lines]) < 0.3


def test_an_expected_period_counts_where_an_analysis_of_variance_gives_over_two():
    lines = [patterned(12, 61, seed, size=0.35) for seed in range(40)]
    ratios = [f_oneway(*np.diff(line).reshape(-1, 12).T).statistic for line in lines]
    found = [find_season([line], [12]) for line in lines]
    assert found == [12 if ratio > 2 else 1 for ratio in ratios] and set(found) == {1, 12}


def test_a_season_whose_shape_drifts_is_offered_to_the_model_that_will_use_it():
    changes = np.random.default_rng(0).normal(size=900)
    for step in range(9, len(changes)):
        changes[step] += 0.6 * changes[step - 9]
    offered = []
    find_season([changes.cumsum()], [], 60, error=lambda period: offered.append(period) or 0)
    assert 9 in offered


@pytest.mark.parametrize("line", [np.ones(50), np.arange(50.0), np.array([1.0, 5, 1])])
def test_constant_straight_and_short_series_have_none(line):
    assert find_season([line], [2, 12], 25) == 1


def test_series_that_never_moved_do_not_hide_the_others_season():
    lines = [np.zeros(120)] * 12 + [patterned(9, 120, seed) for seed in range(20)]
    assert find_season(lines, [], 60) == 9
