from functools import partial

import numpy as np
import pytest
from scipy import signal, stats

from darts_cz.evaluation.statistics import mean_error, paired_ratio, step_down


def simulate(rng, seeds, origins, horizon, units=1, effect=1.0, candidates=1):
    """RMSEs of forecasters that are alike in law, but each lucky in its seeds and its period."""

    def wander(*shape):
        steps = rng.normal(size=(*shape, units, origins + horizon + 30))
        return signal.lfilter([1], [1, -0.6], steps)[..., 31:]

    unforeseeable = wander()
    losses = []
    for scale in [1.0] + [effect] * candidates:
        errors = unforeseeable + 0.5 * wander() + 0.4 * wander(seeds)
        errors *= scale * rng.lognormal(0, 0.08, (seeds, 1, 1))
        windows = np.lib.stride_tricks.sliding_window_view(errors**2, horizon, axis=-1)
        losses.append(np.sqrt(windows.mean(axis=-1)))
    return losses


def verdicts(runs, horizon, candidates=1, **options):
    rng = np.random.default_rng(0)
    for _ in range(runs):
        baseline, *others = simulate(rng, horizon=horizon, candidates=candidates, **options)
        ratios = {i: partial(paired_ratio, one, baseline, horizon) for i, one in enumerate(others)}
        yield {ratio.verdict for ratio in step_down(ratios).values()}


@pytest.mark.parametrize(
    ("seeds", "origins", "horizon", "units", "candidates"),
    [
        (2, 10, 6, 1, 1),
        (3, 24, 6, 1, 1),
        (10, 24, 6, 1, 1),
        (10, 17, 12, 1, 1),
        (30, 40, 1, 1, 1),
        (5, 300, 18, 1, 1),
        (5, 15, 6, 20, 1),
        (10, 60, 6, 1, 5),
    ],
)
def test_no_true_effect_gets_a_verdict_at_most_about_one_time_in_twenty(
    seeds, origins, horizon, units, candidates
):
    found = verdicts(1000, horizon, candidates, seeds=seeds, origins=origins, units=units)
    rate = np.mean([given != {"unclear"} for given in found])
    print(f"false verdicts: {rate:.1%}")
    assert rate <= 0.065


@pytest.mark.parametrize(("effect", "verdict"), [(0.7, "better"), (1.4, "worse")])
def test_a_real_effect_is_found(effect, verdict):
    found = verdicts(200, 6, seeds=10, origins=100, effect=effect)
    assert np.mean([given == {verdict} for given in found]) > 0.9


@pytest.mark.parametrize(("seeds", "origins", "least"), [(2, 60, 0.35), (3, 100, 0.65)])
def test_few_seeds_cost_no_more_power_than_they_must(seeds, origins, least):
    found = verdicts(400, 6, seeds=seeds, origins=origins, effect=0.7)
    rate = np.mean([given == {"better"} for given in found])
    print(f"a gain of 30% is found: {rate:.1%}")
    assert rate > least


def test_a_clear_candidate_takes_no_share_of_the_chance_from_the_others():
    baseline, other = simulate(np.random.default_rng(0), 5, 40, 6)
    losses = {"clear": baseline / 9, "close": other}
    found = step_down({key: partial(paired_ratio, own, baseline, 6) for key, own in losses.items()})
    assert found["clear"].verdict == "better"
    assert found["close"] == paired_ratio(other, baseline, 6, 1)


def test_with_only_seed_noise_it_is_the_paired_t_interval():
    errors = np.random.default_rng(0).lognormal(0, 0.01, (2, 8))
    own, plain = (np.tile(one[:, None, None], (1, 1, 30)) for one in errors)
    expected = np.exp(stats.ttest_rel(*np.log(errors)).confidence_interval())
    ratio = paired_ratio(own, plain, 1, 1)
    assert [ratio.low, ratio.high] == pytest.approx(expected, rel=1e-3)
    assert paired_ratio(own, plain, 1, 5).high > ratio.high


def test_one_seed_or_one_origin_gives_no_verdict():
    for shape in ((1, 1, 30), (5, 1, 1)):
        assert paired_ratio(np.ones(shape), np.full(shape, 9.0), 1, 1).verdict == "unclear"


def test_a_large_series_counts_as_much_as_a_small_one():
    plain = np.ones((2, 2, 5)) * [[1], [1e6]]
    assert mean_error(plain * [[0.5], [2]], plain) == pytest.approx(mean_error(plain, plain))


def test_a_perfect_forecast_of_one_series_counts_as_a_hundredth_of_its_error():
    plain = np.ones((2, 2, 5))
    assert mean_error(plain * [[0], [1]], plain) == pytest.approx(0.1)
