import numpy as np
import pandas as pd
import pytest
from support import AUGMENTERS, FROM_SERIES, as_series, seasonal

from darts_cz import augment_series

WHOLE = [
    one
    for one in [*AUGMENTERS, *FROM_SERIES]
    if not any(part.traits.reads_other_rows for part in one.walk())
]


@pytest.mark.parametrize("augmenter", WHOLE, ids=str)
def test_copies_differ_repeat_and_keep_all_but_the_values(augmenter):
    series = (500 + 90 * seasonal(60, 2)).with_static_covariates(pd.Series({"size": 3}))
    copies = augment_series(series, augmenter, copies=8, random_state=0)
    assert copies == augment_series(series, augmenter, copies=8, random_state=0)
    assert len(copies) == 8 and any(copy != series for copy in copies)
    for copy in copies:
        assert copy.with_values(series.values()) == series and copy.dtype == series.dtype
        assert abs(copy.values().mean() - 545) < 90


def test_simulated_copies_are_all_different_and_in_phase():
    series = [seasonal(90), 10 + seasonal(70, seed=1)]
    copies = augment_series(series, "simulate", copies=20, random_state=1)
    assert len({copy.values().tobytes() for copy in copies}) == 40
    for original, own in zip(series, (copies[:20], copies[20:]), strict=True):
        mean = np.mean([copy.values() for copy in own], axis=0)
        assert np.abs(mean - original.values()).mean() < 0.07
    assert min(copy.values().min() for copy in copies) >= 0


@pytest.mark.parametrize("text", ["simulate", "scale", "auto"])
def test_covariates_come_along_with_their_effect(text):
    flag = as_series(np.random.default_rng(0).random(130) < 0.3)
    series = 9 + 0.2 * seasonal(120) + 3 * flag[:120]
    made = augment_series(series, text, 3, future_covariates=flag, random_state=0)
    assert made.past_covariates is None
    for copy, own in zip(made.series, made.future_covariates, strict=True):
        slope, _ = np.polyfit(own.values()[:120, 0], copy.values()[:, 0], 1)
        assert slope == pytest.approx(3, rel=0.05) and own[120:] == flag[120:]


@pytest.mark.parametrize("text", ["cz", "level + mixup", "freq_mix", "wave_mix", "average"])
def test_what_needs_a_batch_says_so(text):
    with pytest.raises(ValueError, match="only makes sense on a batch"):
        augment_series(seasonal(), text)


def test_a_series_with_no_model_is_refused():
    with pytest.raises(ValueError, match="too short, or constant"):
        augment_series(seasonal(6))


@pytest.mark.parametrize("text", ["simulate", "bootstrap"])
def test_copies_of_counts_are_whole_numbers_and_other_components_are_not(text):
    rng = np.random.default_rng(0)
    series = as_series(np.column_stack([rng.poisson(40, 80), rng.normal(9, 1, 80)]))
    for copy in augment_series(series, text, 2, random_state=0):
        counts, prices = copy.values().T
        assert (counts == counts.round()).all() and (counts != series.values()[:, 0]).any()
        assert (prices != prices.round()).mean() > 0.9


@pytest.mark.parametrize("text", ["simulate", "bootstrap"])
def test_a_product_that_launches_at_100_has_copies_that_do(text):
    sales = np.r_[np.zeros(60), np.random.default_rng(0).normal(100, 5, 40)]
    copies = augment_series(as_series(sales), text, 8, random_state=0)
    values = np.array([copy.values()[:, 0] for copy in copies])
    assert not values[:, :60].any()
    assert values[:, 60:].mean() == pytest.approx(100, rel=0.05)
    assert values[:, 60:].min() > 60 and values[:, 60:].std(axis=0).mean() > 1
