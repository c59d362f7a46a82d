from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from darts_cz.analog import pretraining
from darts_cz.analog.calendar import Calendar
from darts_cz.analog.encoder import Encoder
from darts_cz.analog.fitted import FittedAnalogs, Training
from darts_cz.analog.limits import bounds_of, closures_of
from darts_cz.analog.network import AnalogNetwork, loss_of
from darts_cz.analog.panel import Panel
from darts_cz.analog.rows import RowReader, Rows
from darts_cz.analog.simulator import simulated_panel
from darts_cz.analog.sums import Profile, RunningSums
from darts_cz.analog.view import KNEES


@pytest.mark.parametrize("seed", range(12))
def test_a_forecast_reads_nothing_from_its_origin_on(seed):
    panel, horizon = simulated_panel(np.random.default_rng(seed))
    origins = np.full(len(panel), panel.calendar.length - horizon)
    panel = replace(panel, known=origins - horizon)
    [fitted] = FittedAnalogs.fit(panel.before(panel.known), horizon, Training(0, epochs=0))
    lines = np.flatnonzero(panel.before(origins).sizes)[:3]
    garbled = panel.values.copy()
    garbled[:, origins[0] :] = 1e3
    forecasts = [
        fitted.forecast(given, lines, origins[lines], horizon)
        for given in (panel.before(origins), replace(panel, values=garbled))
    ]
    assert len(lines) and (np.diff(forecasts[0][..., :-1]) >= 0).all()
    np.testing.assert_allclose(*forecasts, rtol=1e-4, atol=1e-4 * np.abs(forecasts[0]).max())


@pytest.mark.parametrize("origin", [3, 30, 90])
def test_leaving_out_void_slots_changes_no_output(origin):
    panel = daily_panel(np.random.default_rng(0).lognormal(size=100), np.zeros(100))
    encoder, _ = Encoder.fit(panel, 3, 0.4, 50, np.random.default_rng(0))
    view, first = encoder.view_of(panel), np.zeros(3, dtype=int)
    [(cases, _)] = encoder.cases(view, encoder.common(panel), first[:1], np.array([origin]))
    wanted = first, first + origin, origin + np.arange(3)
    whole, fewer = (RowReader(cases).read(*wanted, every_slot=flag) for flag in (True, False))
    network = AnalogNetwork(*encoder.local_widths)
    assert fewer.values.shape[1] < whole.values.shape[1]
    torch.testing.assert_close(network(fewer), network(whole))


def test_running_sums_and_profiles_agree_with_plain_means():
    values, line = np.random.default_rng(0).normal(size=(1, 70)), np.zeros((1, 1), dtype=int)
    sums = RunningSums(values, first=np.array([5]))
    assert sums.mean(line, line + 40, 7) == pytest.approx(values[0, 33:40].mean())
    assert sums.mean(line, line + 9, 7) == pytest.approx(values[0, 5:9].mean())
    assert sums.trailing(7)[0, 39] == pytest.approx(values[0, 33:40].mean())
    pattern = np.array([3.0, -1, 0, 2, -4, 1, -1])
    trending = (np.tile(pattern, 10) + 0.5 * np.arange(70))[None]
    profile = Profile(trending, RunningSums(trending, line[0]), 7, 4)
    np.testing.assert_allclose(profile.at(line, line + 60, np.arange(63, 70)[None])[0], pattern)


def daily_panel(values, flag):
    steps, nothing = len(values), np.empty((1, len(values), 0))
    calendar = Calendar(steps, pd.date_range("2024-01-01", periods=steps + 1))
    future = np.asarray(flag, float)[None, :, None]
    return Panel(calendar, values[None], future, nothing, nothing[:, 0], np.array([60]))


def test_a_closure_holds_until_a_sale_under_it_has_been_seen():
    is_open = np.arange(100) % 10 != 5
    sales = 50.0 * is_open
    sales[75] = 40
    closures = closures_of(daily_panel(sales, is_open))
    before, after = closures.ahead(np.zeros(2, dtype=int), np.array([70, 80]), 20)
    assert list(np.flatnonzero(before)) == [5, 15] and not after.any()
    assert closures.so_far[0, 65] and not closures.so_far[0, 75]


def test_a_ceiling_must_have_been_touched_often():
    values = np.random.default_rng(0).normal(90, 8, 200)
    assert bounds_of(values.clip(max=100)) == (0, 100) and bounds_of(values) == (0, np.inf)
    assert bounds_of(np.arange(200.0) % 3) == (0, np.inf)


def test_the_mean_is_taken_on_the_scale_of_the_data():
    panel = daily_panel(np.random.default_rng(0).lognormal(size=100), np.zeros(100))
    encoder, examples = Encoder.fit(panel, 3, 0.4, 50, np.random.default_rng(0))
    view, rows = encoder.view_of(panel), examples.rows
    moved = rows.straightened(examples.labels[:, None])[:, 0] * rows.scale
    shares = view.as_shares(rows.base.numpy()) + view.slope(rows.base.numpy()) * moved.numpy()
    np.testing.assert_allclose(shares * view.units, panel.values[0, examples.targets], atol=1e-4)


@pytest.mark.parametrize("name", KNEES)
def test_the_shipped_weights_beat_a_brief_pretraining_on_panels_that_neither_saw(name):
    def loss(network):
        rows = Rows(*unseen[:-2])
        return loss_of(rows, network(rows), *unseen[-2:]).item()

    panels = [pretraining.simulated_rows(10**6 + seed) for seed in range(8)]
    joined = map(torch.cat, zip(*panels, strict=True))
    unseen = [part.float() if part.is_floating_point() else part for part in joined]
    torch.manual_seed(0)
    shipped, brief = AnalogNetwork(), AnalogNetwork()
    shipped.load_state_dict(shipped.state_dict() | pretraining.starting_weights(name))
    untrained = loss(brief)
    pretraining.pretrain(brief, pretraining.simulated_pool(range(8), jobs=1), seed=0, steps=12)
    assert loss(shipped) < loss(brief) < untrained
    assert sum(file.stat().st_size for file in pretraining.FOLDER.iterdir()) < 2_000_000
