"""The simulator's own models, against statsmodels and against processes that are known."""

from unittest import mock

import numpy as np
import pytest
from scipy import signal
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.stattools import kpss

from darts_cz.simulation import forms
from darts_cz.simulation.history import History
from darts_cz.simulation.model import Model
from darts_cz.simulation.pool import Shape, simulated_pool
from darts_cz.simulation.scales import outliers
from darts_cz.simulation.structure import Structure


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def pool_of(values, covariates=None, periods=(), shape=Shape(36, 24, 12)):  # noqa: B008
    target = np.reshape(values, (len(values), -1))
    given = np.empty((len(values), 0)) if covariates is None else covariates[:, None]
    return simulated_pool([History(target, given, periods)], shape, False)


def test_an_arima_fit_and_its_forecast_are_statsmodels():
    values = signal.lfilter([1, 0.4], [1, -0.5], noise(400)).cumsum()
    ours = Model.fit(forms.INTEGRATED, values, np.empty((0, 410)))
    theirs = ARIMA(values, order=(1, 1, 1)).fit()
    np.testing.assert_allclose([ours.best.ar[2], ours.best.ma[1]], theirs.params[:2], atol=0.04)
    path = ours.path(10, np.random.default_rng(0), doubt=0)
    np.testing.assert_allclose(path.values[400:], theirs.forecast(10), atol=0.1)


@pytest.mark.parametrize(("period", "dates"), [(12, (12,)), (12, ()), (5, (7, 365.25)), (17, ())])
def test_the_season_is_found_from_the_values_whatever_the_dates_say(period, dates):
    values = noise(period, 1)[np.arange(150) % period] + 0.2 * noise(150) + np.arange(150) / 50
    assert Structure.of(values, np.empty((150, 0)), dates, 24, 0).season == period


def test_noise_gets_no_season():
    found = [Structure.of(noise(90, s).cumsum(), np.empty((90, 0)), (), 24, 0) for s in range(20)]
    assert sum(own.season > 1 or len(own.model.regressors) > 0 for own in found) <= 3


def test_windows_have_the_spread_and_memory_of_the_process():
    windows = pool_of(signal.lfilter([0.1], [1, -0.7], noise(600))).target[..., 0]
    shocks = windows[:, 1:] - 0.7 * windows[:, :-1]
    assert shocks.std() == pytest.approx(0.1, rel=0.2)
    changes = np.diff(windows)
    memory = np.corrcoef(changes[:, 1:].ravel(), changes[:, :-1].ravel())[0, 1]
    assert memory == pytest.approx(-0.15, abs=0.06)


@pytest.mark.filterwarnings("ignore:The test statistic is outside", "ignore:kpss currently")
@pytest.mark.parametrize("memory", [0, 0.5, 0.8, 0.9, 0.97, 1])
def test_whether_a_series_reverts_follows_the_kpss_statistic(memory):
    for seed in range(5):
        values = signal.lfilter([1], [1, -memory], noise(200, seed))
        structure = Structure.of(values, np.empty((200, 0)), (), 24, 0)
        if structure.season == 1:
            independent_values = 200 / (6 * kpss(values, nlags=0)[0])
            assert structure.reverts == (independent_values > 20)
        if memory in (0, 1):
            assert structure.reverts == (memory == 0)


def test_a_strong_season_does_not_hide_a_drift():
    season, drift = 50 * noise(12, 1)[np.arange(240) % 12], noise(240).cumsum()
    steady, drifting = (
        Structure.of(season + rest, np.empty((240, 0)), (12,), 24, 0)
        for rest in (noise(240), drift)
    )
    assert steady.reverts and not drifting.reverts


def bursts(count=200):
    """Each burst halves with every step."""
    starts = np.random.default_rng(1).random(count) < 0.06
    return 10 + noise(count) + signal.lfilter([12], [1, -0.5], starts)


def test_the_expected_future_of_a_reverting_series_is_its_mean_wherever_the_input_stood():
    values = bursts()
    windows = pool_of(values, shape=Shape(36, 24, 12, expected=12)).target[..., 0]
    levels, futures = windows[:, :24].mean(axis=1), windows[:, -1]
    assert futures.mean() == pytest.approx(values.mean(), rel=0.03)
    assert abs(np.polyfit(levels, futures, 1)[0]) < 0.15


def test_draws_keep_every_model():
    expected = Shape(36, 24, 12, expected=12)
    assert pool_of(bursts(), shape=expected).reverting == 1
    assert pool_of(np.c_[bursts(), noise(200).cumsum()], shape=expected).reverting == 0.5
    assert pool_of(bursts()).reverting == 0


def test_a_promotion_does_not_hide_a_drift():
    expected = Shape(36, 24, 12, expected=12)
    flag = (np.random.default_rng(3).random(200) < 0.3) * 1.0
    steady, drifting = 150 * flag + noise(200), 150 * flag + noise(200).cumsum()
    assert pool_of(steady, flag, shape=expected).reverting == 1
    assert pool_of(drifting, flag, shape=expected).reverting == 0
    # Without the flag, the same values pass for noise about a mean.
    assert pool_of(drifting, shape=expected).reverting == 1


def test_both_of_two_seasons_are_simulated():
    hours = np.arange(24 * 35)
    values = np.sin(2 * np.pi * hours / 24) + np.sin(2 * np.pi * hours / 168) + 0.1 * noise(840)
    windows = pool_of(values, periods=(24, 168, 8766), shape=Shape(336, 312, 24)).target[..., 0]
    amplitudes = np.abs(np.fft.rfft(windows)).mean(axis=0) / 168
    np.testing.assert_allclose(amplitudes[[2, 14]], 1, atol=0.15)


def test_components_stay_correlated():
    shared = noise(200)
    windows = pool_of(np.column_stack([shared, -shared + 0.3 * noise(200, 1)]).cumsum(0)).target
    assert np.corrcoef(np.diff(windows, axis=1).reshape(-1, 2).T)[0, 1] < -0.85


def test_a_chaotic_map_is_a_misfit_and_a_noisy_wave_is_not():
    chaos = [0.3]
    for _ in range(200):
        chaos.append(3.9 * chaos[-1] * (1 - chaos[-1]))
    assert pool_of(chaos, shape=Shape(26, 24, 2)).misfit < 0.05
    # The models are right for a wave, so a rival ties with them, less any head start of 0.1.
    waves = [np.sin(np.arange(200) * np.pi / 6) + 0.5 * noise(200, seed) for seed in range(3)]
    alone = [pool_of(wave).misfit for wave in waves]
    beside_a_covariate = [pool_of(wave, noise(200, 9)).misfit for wave in waves]
    assert np.mean(alone) == pytest.approx(0.9, abs=0.06)
    assert np.mean(beside_a_covariate) == pytest.approx(1, abs=0.1)


def scaled_windows(values):
    return pool_of((values - values.min()) / (np.ptp(values) or 1)).target[..., 0]


@pytest.mark.parametrize(
    ("values", "reach"),
    [(noise(60).cumsum(), 3), (np.exp(1.5 * noise(60)), 1.5)],
    ids=["random walk", "heavy tail"],
)
def test_no_window_is_wild(values, reach):
    """No value lies four ranges beyond the real ones, and 99% lie within `reach` of them."""
    windows = scaled_windows(values)
    beyond = np.maximum(-windows, windows - 1)
    assert len(windows) > 10_000
    assert beyond.max() < 4 and np.quantile(beyond, 0.99) < reach
    real_step = np.abs(np.diff(values)).mean() / np.ptp(values)
    assert np.abs(np.diff(windows)).mean() == pytest.approx(real_step, rel=0.3)


def test_a_line_stays_that_line():
    windows = scaled_windows(np.arange(60.0))
    assert len(windows) > 10_000
    np.testing.assert_allclose(np.diff(windows), 1 / 59, rtol=1e-3)


@pytest.mark.parametrize(
    "values", [np.r_[np.zeros(50), 1], np.arange(11) % 2], ids=["one spike", "tiny"]
)
def test_a_series_of_two_values_gets_windows_of_those_two(values):
    assert np.unique(scaled_windows(values)).tolist() == [0, 1]


@pytest.mark.parametrize("values", [1.3 ** np.arange(40), np.ones(40)], ids=["explosive", "flat"])
def test_a_series_that_no_model_can_continue_gets_no_windows(values):
    assert not len(scaled_windows(values))


def test_only_a_lone_unexplained_spike_is_an_outlier():
    def found(steps, periods=(), flagged=()):
        values, flag = noise(156), np.isin(np.arange(156), flagged)[:, None] * 1.0
        values[steps] = 100
        return list(np.flatnonzero(outliers(values, periods, flag)))

    assert found([40]) == [40]
    assert (
        found([40, 92, 145], periods=(52.18,)) == found([154, 155]) == found([9], flagged=[9]) == []
    )


def test_expected_labels_are_the_forecast_of_the_process():
    values = signal.lfilter([0.1], [1, -0.7], noise(1500))
    windows = pool_of(values, shape=Shape(27, 24, 3, expected=3)).target[..., 0]
    misses = windows[:, 24:] - windows[:, 23:24] * 0.7 ** np.arange(1, 4)
    assert np.abs(misses).mean() < 0.025  # A draw would miss by about 0.1.


@pytest.mark.parametrize("values", [np.exp(noise(300)) / 20, (noise(300) > 1) / 1.0])
def test_expected_labels_keep_the_mean_of_skewed_values(values):
    unrelated = noise(300, 1)  # Pools are cached, and this sets these two apart.
    with mock.patch.object(Structure, "reverts", False):  # So both come from the same models.
        drawn, expected = (
            pool_of(values, unrelated, shape=Shape(16, 12, 4, expected=n)).target for n in (0, 4)
        )
    assert expected[:, 12:].mean() == pytest.approx(drawn[:, 12:].mean(), rel=0.03)
    assert expected[:, 12:].std() < 0.8 * drawn[:, 12:].std()
    reverting = pool_of(values, shape=Shape(16, 12, 4, expected=4)).target
    assert reverting[:, 12:].mean() == pytest.approx(reverting[:, :12].mean(), rel=0.03)


def test_a_sharp_weekly_pattern_is_kept_and_noise_gives_none():
    hours = np.arange(24 * 28)
    day = np.sin(2 * np.pi * hours / 24) + 0.1 * noise(len(hours))
    rush = (hours % 24 == 8) & (hours % 168 < 120)
    sizes = [
        (own := Structure.of(values, np.empty((672, 0)), (24, 168), 24, 0)).model.shocks.std()
        * own.span
        for values in (day + 2 * rush, day)
    ]
    # The mean of three other weeks brings a third of the noise's variance with it.
    np.testing.assert_allclose(sizes, [0.1 * (4 / 3) ** 0.5, 0.1], rtol=0.1)


def test_a_calendar_beside_the_week_gives_no_value_away():
    hours = np.arange(24 * 15)
    values = np.sin(2 * np.pi * hours / 24) + 0.1 * noise(len(hours))
    found = Structure.of(values, np.eye(7)[hours // 24 % 7], (24, 168), 24, 0)
    assert found.model.shocks.std() * found.span == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize("period", [37.3, 12.42])
def test_another_cycle_is_found_beside_the_week(period):
    hours = np.arange(900)
    values = np.sin(2 * np.pi * hours / 24) + np.sin(2 * np.pi * hours / period)
    found = Structure.of(values[:732] + 0.2 * noise(732), np.empty((732, 0)), (24, 168), 24, 168)
    path = found.model.path(1, np.random.default_rng(0), doubt=0).values
    assert (found.low + found.span * path - values)[732:].std() < 0.2


def test_noise_gives_next_to_no_weekly_pattern():
    day = np.sin(2 * np.pi * np.arange(340) / 24)
    found = [
        Structure.of(day + noise(340, seed) / 5, np.empty((340, 0)), (24, 168), 24, 0)
        for seed in range(20)
    ]
    assert np.mean([(own.span * own.effects).var() for own in found]) < 0.02 / 5**2
