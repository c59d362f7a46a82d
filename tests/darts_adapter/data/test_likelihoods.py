import numpy as np
import pytest
import torch
from darts.utils.likelihood_models import torch as likelihoods
from support import as_series, drop_in, plain, seasonal, stacked, trained_on, weights

EVERY_LIKELIHOOD = [
    known
    for known in likelihoods.TorchLikelihood.__subclasses__()
    if known.__module__ == likelihoods.__name__
]


def valid_series(likelihood):
    rng = np.random.default_rng(0)
    if likelihood is likelihoods.BernoulliLikelihood:
        return as_series(rng.integers(0, 2, (60, 2)))
    if likelihood.__name__.startswith(("Poisson", "NegativeBinomial", "Geometric")):
        return as_series(rng.poisson(2, (60, 2)))
    return as_series(rng.dirichlet([2, 2], 60))


@pytest.mark.parametrize("likelihood", EVERY_LIKELIHOOD)
@pytest.mark.parametrize("name", ["NBEATSModel", "RNNModel"])
def test_comfort_zone_trains_on_real_labels(name, likelihood):
    series = valid_series(likelihood)
    model = drop_in(name, augment="cz(alpha=5)", likelihood=likelihood())
    moved, real = (
        trained_on(model, series),
        trained_on(plain(name, likelihood=likelihood()), series),
    )
    assert torch.equal(stacked(moved, "future_target"), stacked(real, "future_target"))
    assert not torch.equal(stacked(moved, "past_target"), stacked(real, "past_target"))
    assert weights(model).isfinite().all()


@pytest.mark.parametrize("augment", ["mixup", "cz + level", "one_of(cz, flip)"])
def test_an_augmenter_that_would_break_counts_refuses_at_construction(augment):
    with pytest.raises(ValueError, match=r"PoissonLikelihood.*these can: .*cz"):
        drop_in(augment=augment, likelihood=likelihoods.PoissonLikelihood())


def test_tfts_default_likelihood_is_checked_too():
    with pytest.raises(ValueError, match="QuantileRegression"):
        drop_in("TFTModel", augment="speed")


def linear_error(batches, test, position):
    """The spread that a linear model learns for one label, and the spread that it meets."""

    def design(source):
        inputs = stacked(source, "past_target")[:, :12, 0].double().numpy()
        labels = stacked(source, "future_target")[:, position, 0].double().numpy()
        return np.c_[inputs, np.ones(len(inputs))], labels

    (x, y), (real_x, real_y) = design(batches), design(test)
    solution = np.linalg.lstsq(x, y)[0]
    return np.std(y - x @ solution), np.std(real_y - real_x @ solution)


@pytest.mark.parametrize("augment", ["cz(2, 0.5)", "mixup(2)", "noise", "smooth(p=1)", "freq_mask"])
@pytest.mark.parametrize(("name", "position"), [("DLinearModel", 0), ("RNNModel", 11)])
@pytest.mark.parametrize("noise", [0.03, 0.5])
def test_the_spread_that_is_taught_is_the_spread_of_real_errors(name, position, augment, noise):
    """Within 6%, a normal 90% band's coverage moves by less than 2 points."""
    series = seasonal(1500, noise=noise)
    options = {"likelihood": likelihoods.GaussianLikelihood(), "batch_size": 100}
    real = trained_on(plain(name, **options), series)
    taught, met = linear_error(
        trained_on(drop_in(name, augment=augment, **options), series), real, position
    )
    assert taught / met == pytest.approx(1, abs=0.06)
