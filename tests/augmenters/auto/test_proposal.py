from unittest import mock

import numpy as np
import pytest
import torch
from darts.utils.likelihood_models.torch import GaussianLikelihood, PoissonLikelihood
from support import SIZES, as_series, drop_in, seasonal, weights

import darts_cz
from darts_cz import parse


def chosen(series, name="DLinearModel", augment="auto", likelihood=None, **inputs):
    """The sizes that auto chose, by name."""
    model = drop_in(name, augment=augment, likelihood=likelihood, trainer={"max_steps": 1})
    parts = parse(model.fit(series, **inputs).chosen_augment).walk()
    return {part.name: getattr(part, "scale", part.p) for part in parts if part.name != "chain"}


@pytest.mark.parametrize("name", SIZES)
def test_what_it_chose_can_be_passed_back_and_is_saved(name):
    series = [seasonal(50), seasonal(60, seed=1) * 1e3]
    model = drop_in(name, augment="auto").fit(series)
    average = "average(power=16.0)" if name in ("RNNModel", "TCNModel") else "average"
    assert "simulate" in model.chosen_augment and model.chosen_augment.endswith(average)
    assert torch.equal(
        weights(model), weights(drop_in(name, augment=model.chosen_augment).fit(series))
    )
    model.save("model.pt")
    loaded = type(model).load("model.pt")
    assert (loaded.augment, loaded.chosen_augment) == (darts_cz.Auto(), model.chosen_augment)


def jitter(series, **options):
    """What it chooses where nothing is simulated: a large panel."""
    with mock.patch("darts_cz.augmenters.auto.proposal.MOST_CHANNELS_TO_SIMULATE", 0):
        return chosen(series, **options)


def test_it_simulates_where_data_is_scarce_and_the_models_fit():
    chaos = [0.3]
    for _ in range(150):
        chaos.append(3.9 * chaos[-1] * (1 - chaos[-1]))
    rising = [
        seasonal(n, noise=0.5) + np.linspace(0, 1, n)[:, None, None] for n in (99, 2000, 7000)
    ]
    shares = [chosen(series).get("simulate", 0) for series in rising]
    assert shares[0] > 0.9 and 0.3 < shares[1] < 0.7 and shares[2] == 0
    assert "simulate" not in chosen(as_series(chaos))


def test_a_series_that_reverts_keeps_half_of_its_real_windows():
    steps = np.random.default_rng(0).normal(size=150)
    reverting, drifting = chosen(as_series(steps)), chosen(as_series(steps.cumsum()))
    assert reverting["simulate"] == pytest.approx(0.5, abs=0.05) and "gaussian" in reverting
    assert drifting["simulate"] > 0.9


@pytest.mark.parametrize("likelihood", [None, GaussianLikelihood()])
def test_with_covariates_some_windows_stay_real_and_get_no_jitter(likelihood):
    rng = np.random.default_rng(0)
    flag = (rng.random(150) < 0.3) * 1.0
    sales = as_series(5 * flag + rng.normal(size=150).cumsum())
    parts = chosen(sales, likelihood=likelihood, future_covariates=as_series(flag))
    assert parts["simulate"] == 0.8 and set(parts) <= {"simulate", "level", "average"}


def test_a_series_that_only_its_covariate_moves_is_not_shifted():
    rng = np.random.default_rng(0)
    flag, steps = (rng.random(150) < 0.3) * 1.0, rng.normal(size=150)

    def proposed(rest):
        model = drop_in("DLinearModel", augment="auto", trainer={"max_steps": 1})
        model.fit(as_series(5 * flag + rest), future_covariates=as_series(flag))
        return {note.split()[1].strip(",") for note in model.augment_notes}

    assert "level" not in proposed(steps) and "level" in proposed(steps.cumsum())


def test_one_wild_value_and_an_exact_line_do_not_blow_the_sizes_up():
    values = 10 + seasonal(99).values()[:, 0]
    clean = jitter(as_series(values))
    values[50] *= 100
    spiked = jitter(as_series(values))
    assert spiked.get("level", 0) * np.ptp(values) < 2 * clean["level"]
    assert spiked["gaussian"] < 2 * clean["gaussian"]
    line = jitter(as_series(0.1 * np.arange(99), dtype=np.float64))
    assert max(line.values()) <= 1 and "gaussian" not in line


def test_units_do_not_change_the_choice():
    series = seasonal(dtype=np.float64)
    assert chosen(series) == chosen(series * 4e4 - 1e6)


def test_more_data_or_less_noise_gets_less():
    short, long, clean = (jitter(seasonal(n, noise=s)) for n, s in [(99, 1), (2000, 1), (99, 0.03)])
    assert long["gaussian"] < short["gaussian"] / 3 > clean["gaussian"]
    assert "flip" in short and "flip" not in long


def test_the_noise_is_that_of_the_process():
    """A random walk's one-step error is its roughness, and white noise's is 1/√2 of it."""
    steps = np.random.default_rng(0).normal(size=135)
    assert jitter(as_series(steps.cumsum()))["gaussian"] == pytest.approx(0.85, rel=0.15)
    assert jitter(as_series(steps))["gaussian"] == pytest.approx(0.85 / 2**0.5, rel=0.15)


def test_a_validation_set_at_a_new_level_widens_the_level_jitter():
    series = seasonal()
    assert chosen(series, val_series=series) == chosen(series)
    assert chosen(series, val_series=series + 0.7)["level"] == pytest.approx(0.7, rel=0.05)
    assert chosen(series, val_series=series + 50)["level"] == 1


def test_covariates_are_not_moved_and_what_they_explain_is_not_noise():
    flag = (np.random.default_rng(0).random(135) < 0.3) * 1.0
    sales = as_series(flag + 0.05 * seasonal(135, noise=1).values()[:, 0])
    with_flag = jitter(sales, future_covariates=as_series(flag))
    assert set(with_flag) <= {"level", "walk", "gaussian", "average"}
    assert with_flag["gaussian"] < jitter(sales)["gaussian"] / 5


def test_likelihoods_get_only_what_they_allow():
    counts = as_series(np.random.default_rng(0).poisson(3, 80))
    assert set(jitter(counts, likelihood=PoissonLikelihood())) == {"gaussian", "average"}
    assert not {"flip", "walk"} & set(jitter(counts, likelihood=GaussianLikelihood()))


def test_it_composes_and_leaves_a_constant_series_alone():
    assert {"cz", "simulate"} <= set(chosen(seasonal(), augment="cz + auto(p=0.5)"))
    assert not {"gaussian", "level", "walk"} & set(chosen(as_series(np.ones(50))))
    assert set(chosen(seasonal(), augment="auto(strength=0)")) == {"none"}


@pytest.mark.parametrize(
    "text", ["auto + orbit(level)", "auto + cz(where=latent)", "consistency(auto)"]
)
def test_it_joins_what_needs_the_model(text):
    model = drop_in(augment=text).fit(seasonal())
    again = drop_in(augment=model.chosen_augment).fit(seasonal())
    assert "auto" not in model.chosen_augment and again.predict(4) == model.predict(4)
