"""What augmentation must not break, seen in the batches that reach Darts' step."""

import numpy as np
import pandas as pd
import pytest
import torch
from darts.utils.data import SequentialTorchTrainingDataset, TorchTrainingDataset
from support import (
    AUGMENTERS,
    as_series,
    drop_in,
    plain,
    recording,
    seasonal,
    stacked,
    trained_on,
    weights,
)

from darts_cz import Augmenter

STRONG = "cz(alpha=50, rho=0.6)"
every_augmenter = pytest.mark.parametrize("augment", AUGMENTERS, ids=str)


def joined(batches):
    return torch.cat([stacked(batches, "past_target"), stacked(batches, "future_target")], dim=1)


def test_on_min_max_scaled_data_it_is_the_paper():
    series = seasonal(noise=0.5)
    real = joined(trained_on(plain(), series)[:1])[..., 0].double().numpy()
    moved = joined(trained_on(drop_in(augment="cz(alpha=50)"), series)[:1])[..., 0].numpy()
    u, s, vt = np.linalg.svd(real, full_matrices=False)
    lam = np.linalg.svd(moved, compute_uv=False)[-1] / s[-1]
    assert 0.3 < lam < 0.7
    expected = (u * s * np.where(s.cumsum() / s.sum() > 0.9, lam, 1)) @ vt
    np.testing.assert_allclose(moved, expected, atol=1e-4)


@pytest.mark.parametrize(("name", "shift"), [("TCNModel", 4), ("RNNModel", 1)])
def test_overlapping_inputs_and_labels_stay_one_series(name, shift):
    inputs = {"future_covariates": seasonal(seed=1)} if name == "RNNModel" else {}
    for batch in trained_on(drop_in(name, augment=STRONG + "+ noise"), seasonal(), **inputs):
        assert torch.equal(batch.past_target[:, shift:], batch.future_target[:, :-shift])
        if inputs:
            assert torch.equal(
                batch.historic_future_covariates[:, 1:], batch.future_covariates[:, :-1]
            )


@pytest.mark.parametrize("name", ["NBEATSModel", "TCNModel", "RNNModel"])
def test_an_input_only_augmenter_leaves_the_labels_bit_identical(name):
    series = seasonal() * 731.7 + 19
    real = trained_on(plain(name), series)
    moved = trained_on(drop_in(name, augment="gaussian + erase"), series)
    assert torch.equal(stacked(real, "future_target"), stacked(moved, "future_target"))
    assert (stacked(real, "past_target") != stacked(moved, "past_target")).float().mean() > 0.99


@every_augmenter
def test_units_do_not_matter(augment):
    """Megawatts beside degrees, and series 10,000 times apart, are augmented alike."""
    scaled = [seasonal(40, 2, seed, noise=0.5, dtype=np.float64) for seed in (0, 1)]
    units = [np.array([[0.01, 3], [5, -40]]), np.array([[100, 3e4], [0, 7]])]
    raw = [s.with_values(s.values() * a + b) for s, (a, b) in zip(scaled, units, strict=True)]
    model = drop_in(augment=augment, batch_size=50)
    expected, found = (
        joined(trained_on(model.untrained_model(), s, dataloader_kwargs={"shuffle": False})).numpy()
        for s in (scaled, raw)
    )
    for rows, (a, b) in zip((slice(25), slice(25, 50)), units, strict=True):
        np.testing.assert_allclose((found[rows] - b) / a, expected[rows], atol=1e-6)


@every_augmenter
@pytest.mark.parametrize("name", ["NBEATSModel", "TCNModel"])
def test_a_value_with_no_weight_reaches_no_other_cell(name, augment):
    counts = np.ones(60)
    counts[[20, 21, 58]] = 0
    runs = []
    for sentinel in (-1e6, 7e6):
        series = as_series(np.where(counts, seasonal(60).values()[:, 0], sentinel))
        model = drop_in(name, augment=augment)
        runs.append(joined(trained_on(model, series, sample_weight=as_series(counts))))
    real = joined(trained_on(plain(name), series))
    masked = real == sentinel
    assert torch.equal(runs[0][~masked], runs[1][~masked])
    rows = masked.flatten(1).any(1)
    assert ((runs[1] != real) & ~masked)[rows].any() or "tps" in str(augment)


@pytest.mark.parametrize("standardise", [False, True])
def test_a_promotions_effect_is_still_taught(standardise):
    rng = np.random.default_rng(0)
    flag = (rng.random(600) < 0.15) * 1.0
    sales = 0.2 * seasonal(600).values()[:, 0] + 0.5 * flag
    if standardise:
        sales, flag = ((v - v.mean()) / v.std() for v in (sales, flag))

    def effect(augment):
        model = drop_in("DLinearModel", augment=augment, n_epochs=2)
        batches = trained_on(model, as_series(sales), future_covariates=as_series(flag, ["promo"]))
        pairs = (
            stacked(batches, field).ravel() for field in ("future_covariates", "future_target")
        )
        return np.polyfit(*pairs, 1)[0]

    real = effect(None)
    assert effect("cz") == pytest.approx(real, rel=0.03)
    assert effect(STRONG) == pytest.approx(real, rel=0.08)
    assert effect("mixup(alpha=5)") == pytest.approx(real, rel=0.05)
    assert effect("cz(alpha=50, rho=0.6, exempt='promo')") < 0.85 * real


def test_only_exempt_and_static_covariates_stay_bit_identical():
    series = [
        seasonal(seed=seed).with_static_covariates(pd.DataFrame({"store": [seed]}))
        for seed in range(3)
    ]
    covariates = [as_series(seasonal(channels=2, noise=1).values(), ["price", "month"])] * 3
    real, moved = (
        trained_on(drop_in("TiDEModel", augment=augment), series, past_covariates=covariates)
        for augment in (None, "mixup(alpha=5, exempt=month)")
    )
    assert torch.equal(stacked(real, "static_covariates"), stacked(moved, "static_covariates"))
    same = stacked(real, "past_covariates") == stacked(moved, "past_covariates")
    assert same[..., 1].all() and same[..., 0].float().mean() < 0.1
    with pytest.raises(ValueError, match=r"'moth'.*price, month"):
        drop_in(augment="cz(exempt=moth)").fit(series, past_covariates=covariates)


def test_a_series_that_is_never_promoted_takes_the_flag_with_the_effect():
    flags = [np.zeros(60), (np.arange(60) % 3 == 0) * 1.0]
    series = [as_series(np.r_[0, 1, flag[2:]]) for flag in flags]
    model = drop_in("DLinearModel", augment="mixup(alpha=5)")
    batches = trained_on(model, series, future_covariates=list(map(as_series, flags)))
    labels = stacked(batches, "future_target")
    torch.testing.assert_close(labels, stacked(batches, "future_covariates"))


def test_a_last_batch_of_one_row_is_not_shrunk():
    series = seasonal(33 + 15)
    real, moved = (trained_on(model, series)[-1:] for model in (plain(), drop_in(augment=STRONG)))
    assert len(joined(real)) == 1 and torch.equal(joined(real), joined(moved))


@pytest.mark.parametrize("level", [0.0, 0.4])
def test_a_constant_stretch_that_fills_a_batch_is_unchanged(level):
    series = as_series(np.r_[seasonal(20).values()[:, 0], np.full(60, level)])
    first = trained_on(drop_in(augment=STRONG), series, dataloader_kwargs={"shuffle": False})[:1]
    assert (joined(first) == np.float32(level)).all()


def test_nan_is_an_error_that_names_the_series_and_the_time():
    values = seasonal().values()
    values[[9, 30]] = np.nan
    clean, holed = seasonal(), as_series(values, ["load"])
    for inputs, name in [
        ({"series": [clean, holed]}, r"series\[1\]"),
        ({"series": clean, "past_covariates": holed}, "past_covariates"),
        ({"series": clean, "val_series": holed}, "val_series"),
    ]:
        with pytest.raises(ValueError, match=f"^{name} .*'load' at 2000-01-10"):
            drop_in(augment="cz").fit(**inputs)


def test_nan_in_covariates_that_training_never_reads_is_fine():
    values = seasonal().values()
    values[-4:] = np.nan
    model = drop_in(augment="cz").fit(seasonal(), past_covariates=as_series(values))
    assert weights(model).isfinite().all()


def test_validation_and_prediction_see_real_data():
    series, seen = seasonal(), []
    for augment in (None, STRONG + "+ noise"):
        with recording("validation_step") as batches:
            model = drop_in(augment=augment).fit(series, val_series=seasonal(seed=1))
        seen.append(joined(batches))
    assert torch.equal(*seen)
    assert model.predict(4) == model.predict(4) == model.to_darts().predict(4)


class NoticeGap(Augmenter):
    gaps = set()  # noqa: RUF012

    def draw(self, window, generator):
        self.gaps.add((window.gap, window.label_start, window.target.shape[1]))
        return lambda other: other


@pytest.mark.parametrize(
    ("name", "shift", "expected"),
    [("NBEATSModel", 3, (3, 12, 16)), ("TCNModel", 3, (0, 7, 19)), ("TCNModel", 10, (2, 12, 24))],
)
def test_output_chunk_shift_becomes_a_gap_or_less_overlap(name, shift, expected):
    NoticeGap.gaps.clear()
    drop_in(name, augment=NoticeGap(), output_chunk_shift=shift).fit(seasonal())
    assert NoticeGap.gaps == {expected}


def test_the_nan_that_darts_pads_with_stays_where_it_is():
    dataset = SequentialTorchTrainingDataset(
        seasonal(), seasonal(seed=1), input_chunk_length=(6, 12), output_chunk_length=4
    )
    runs = []
    for augment in (None, STRONG):
        with recording() as batches:
            drop_in(augment=augment).fit_from_dataset(dataset)
        runs.append(torch.cat([joined(batches), stacked(batches, "past_covariates")], dim=1))
    real, moved = runs
    assert real.isnan().any() and torch.equal(real.isnan(), moved.isnan())
    assert ((real - moved).nan_to_num().abs().amax((1, 2)) > 0).all()


class OwnDataset(TorchTrainingDataset):
    def __init__(self, series):
        self.inner = SequentialTorchTrainingDataset(series, None, None, 12, 4)

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, index):
        return self.inner[index]


def test_a_users_own_dataset_is_augmented_in_its_units():
    series = seasonal() * 500
    own = drop_in(augment="cz + noise").fit_from_dataset(OwnDataset(series))
    darts_own = drop_in(augment="cz + noise").fit_from_dataset(OwnDataset(series).inner)
    torch.testing.assert_close(weights(own), weights(darts_own), atol=1e-5, rtol=0)
    with recording() as batches:
        drop_in(augment="noise").fit_from_dataset(OwnDataset([seasonal(), seasonal() * 1e4]))
    assert (joined(batches).abs().amax((1, 2)) < 1.1).float().mean() == 0.5
