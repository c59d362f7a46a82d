import re
import sys
import tempfile
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries, metrics
from darts.dataprocessing.transformers import Scaler
from darts.models import NaiveSeasonal
from darts.utils.likelihood_models.torch import GaussianLikelihood, PoissonLikelihood
from pytorch_lightning.callbacks import EarlyStopping
from sklearn.preprocessing import StandardScaler
from support import SIZES, as_series, drop_in, plain, recording_fits, seasonal, stacked, weights

import darts_cz
from darts_cz import Augmenter
from darts_cz.fitting.spec import ModelSpec

SERIES = seasonal(100, dtype=np.float64) * 300 + 1000


def compare(model=None, series=SERIES, augment="cz", seeds=2, **options):
    model = plain() if model is None else model
    return darts_cz.compare(model, series, augment, seeds, n_jobs=1, verbose=False, **options)


def by_hand(model, series, start, **options):
    scaler = Scaler().fit(series[:start])
    model.fit(scaler.transform(series[:start]).astype(np.float32))
    forecasts = model.historical_forecasts(
        scaler.transform(series).astype(np.float32),
        start=start,
        start_format="position",
        retrain=False,
        last_points_only=False,
        **options,
    )
    return [scaler.inverse_transform(forecast) for forecast in forecasts]


@pytest.mark.parametrize("shift", [0, 2])
def test_errors_are_those_of_a_darts_backtest_by_hand(shift):
    model = plain(output_chunk_shift=shift)
    table = compare(model, augment=["none", "cz", "cz()"], seeds=[3, 8], stride=2).table()
    assert list(table.index) == ["none", "cz", "seasonal naive"]
    for name in ("none", "cz"):
        errors = []
        for seed in (3, 8):
            model = drop_in(augment=name, random_state=seed, output_chunk_shift=shift)
            forecasts = by_hand(model, SERIES, 80, forecast_horizon=4, stride=2)
            errors += [metrics.rmse(SERIES, forecast) for forecast in forecasts]
        assert table.error[name] == pytest.approx(np.mean(errors), rel=1e-4)
    assert table.ratio["cz"] == pytest.approx(table.error["cz"] / table.error["none"])
    assert table.ci_low["cz"] < table.ratio["cz"] < table.ci_high["cz"]


@pytest.mark.parametrize("metric", [metrics.mae, metrics.mase])
def test_the_naive_row_is_darts_seasonal_naive(metric):
    result = compare(augment=[], seeds=1, horizon=9, metric=metric)
    expected = NaiveSeasonal(7).backtest(
        SERIES, start=SERIES.time_index[80], forecast_horizon=9, metric=metric
    )
    assert result.season == 7
    assert result.table().error["seasonal naive"] == pytest.approx(expected)


@pytest.mark.parametrize("name", SIZES)
def test_every_model_and_an_idle_candidate_ties_exactly(name):
    table = compare(plain(name), augment="cz(p=0)", seeds=1, horizon=5, num_samples=5).table()
    assert table.ratio["cz(p=0.0)"] == 1 and table.verdict["cz(p=0.0)"] == "unclear"


def test_a_harmful_candidate_is_worse():
    model = plain("DLinearModel", n_epochs=10, optimizer_kwargs={"lr": 0.02})
    result = compare(model, seasonal(300), "gaussian(5)", seeds=3)
    assert result.table().verdict["gaussian(scale=5.0)"] == "worse" and "harm" in repr(result)


def test_nothing_after_the_split_reaches_training_scaling_or_any_choice():
    runs = []
    for factor in (1, -50):

        def altered(series, factor=factor):
            values = series.values()
            values[series.time_index >= "2000-03-15"] *= factor
            return series.with_values(values)

        model = plain(
            "TiDEModel", add_encoders={"position": {"past": "relative"}, "transformer": Scaler()}
        )
        with recording_fits() as batches:
            result = compare(
                model,
                [altered(SERIES), altered(seasonal(100, seed=1)[20:])],
                "auto",
                seeds=1,
                past_covariates=altered(seasonal(100, seed=2)),
                future_covariates=altered(seasonal(110, seed=3)),
                sample_weight=altered(seasonal(100, seed=4) + 1),
                split="2000-03-15",
            )
        fields = (
            "past_target",
            "future_target",
            "past_covariates",
            "future_covariates",
            "sample_weight",
        )
        runs.append(([stacked(batches, field) for field in fields], result))
    (first, before), (second, after) = runs
    assert all(map(torch.equal, first, second)) and before.season == after.season
    assert first[0].dtype == torch.float32
    assert after.table().error["none"] > 5 * before.table().error["none"]


def test_dated_series_share_one_split_and_short_ones_are_named():
    series = [SERIES, SERIES[40:] * 1e4, SERIES[:60], SERIES[90:]]
    result = compare(series=series, names=["old", "large", "ended", "new"])
    scores = result.scores()
    assert set(result.skipped) == {"ended", "new"} and "Not scored: new has 0 steps" in repr(result)
    assert scores.groupby("series").start.min().nunique() == 1
    errors = scores.groupby(["augment", "series"]).error.mean().unstack()
    assert errors.large["none"] > 1e3 * errors.old["none"]
    expected = np.sqrt((errors.loc["cz"] / errors.loc["none"]).prod())
    assert result.table().ratio["cz"] == pytest.approx(expected)


def test_undated_series_and_components_are_each_scored():
    series = [
        TimeSeries.from_values(seasonal(n, 2).values() * [1, 1e3], columns=["a", "b"])
        for n in (60, 100)
    ]
    scores = compare(series=series, scaler=Scaler(StandardScaler())).scores()
    assert scores.groupby("series").start.min().tolist() == [48, 80]
    errors = scores.query("augment == 'none'").groupby("component").error.mean()
    assert errors["b"] > 100 * errors["a"]
    assert len(scores) == (2 * 2 + 1) * 2 * (9 + 17)


def test_a_likelihood_is_scored_by_pinball_loss_with_its_coverage():
    rng = np.random.default_rng(0)
    model = plain(
        "DLinearModel", likelihood=GaussianLikelihood(), n_epochs=15, optimizer_kwargs={"lr": 0.01}
    )
    row = compare(model, as_series(rng.normal(50, 10, 900)), [], 1, stride=4).table().loc["none"]
    # For a normal forecast of known spread: the mean of 2·σ·φ(z) over the quantiles, and 3.29·σ.
    assert row.error == pytest.approx(4.5, rel=0.15) and row.width == pytest.approx(33, rel=0.15)
    assert row.coverage == pytest.approx(0.9, abs=0.06)


def test_counts_are_not_scaled_and_zeros_are_safe():
    counts = as_series(np.random.default_rng(0).poisson(0.5, 100))
    with recording_fits() as batches:
        result = compare(plain(likelihood=PoissonLikelihood()), counts, num_samples=20)
    assert stacked(batches, "future_target").max() == counts.values()[:80].max() > 1
    assert result.table().error.notna().all() and "targets are not scaled" in repr(result)


def test_the_users_model_and_checkpoints_are_untouched(tmp_path):
    model = drop_in(
        augment="mixup", save_checkpoints=True, force_reset=True, model_name="m", work_dir=tmp_path
    ).fit(SERIES)

    def state():
        files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        return files, weights(model).tolist(), repr(model)

    before = state()
    assert "mixup" in compare(model, augment=None).table().index
    assert state() == before


def test_early_stopping_gets_a_validation_set_from_before_the_split():
    ramp = as_series(np.arange(100))
    model = plain(trainer={"callbacks": [EarlyStopping("val_loss")]})
    with recording_fits() as trained, recording_fits("validation_step") as validated:
        compare(model, ramp, [], seeds=1, scaler=False)
    labels = stacked(validated, "future_target")
    assert stacked(trained, "future_target").max() + 1 == labels.min() and labels.max() == 79


@dataclass(frozen=True)
class Ruin(Augmenter):
    """Fails on one seed, or diverges on all."""

    diverge: bool = False

    def draw(self, window, generator):
        if not self.diverge and torch.initial_seed() == Ruin.__dict__.get(
            "seed", torch.initial_seed()
        ):
            Ruin.seed = torch.initial_seed()
            raise RuntimeError("<b>unlucky</b>")
        return lambda other: other.plus(torch.nan if self.diverge else 0.0)


def test_a_fit_that_fails_or_diverges_is_reported_and_costs_no_other():
    result = compare(augment=[Ruin(), Ruin(diverge=True), "cz"], seeds=3)
    assert (
        result.failures[("ruin", 0)] == "RuntimeError: <b>unlucky</b>" and len(result.failures) == 4
    )
    table = result.table()
    assert table.ratio["ruin"] == 1 and np.isnan(table.error["ruin(diverge=True)"])
    assert table.error["cz"] == compare(seeds=3).table().error["cz"]
    assert "diverged" in repr(result) and "<b>" not in result.to_html()


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    names = ["<script>alert(1)</script>", r"$\oops{$", "<i>short</i>"]
    result = compare(series=[SERIES, SERIES * 2, SERIES[:20]], names=names)
    page = result.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page
    assert "&lt;i&gt;short" in page and "<script" not in page and "<i>" not in result._repr_html_()
    assert [source[:14] for source in re.findall('(?:src|href)="(.*?)"', page)] == [
        "data:image/png"
    ] * 2
    truth, forecast, *_ = result.plot_forecasts().axes[0].lines
    assert truth.get_ydata()[-1] == SERIES.values()[-1, 0]
    assert pd.Timestamp(forecast.get_xdata()[0]) == result.scores().start.min()
    assert result.plot().axes[0].lines[0].get_xdata()[0] == result.table().ratio["cz"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": NaiveSeasonal()}, "trains on no windows"),
        ({"series": SERIES.to_dataframe()}, "from_dataframe"),
        ({"series": SERIES[:18]}, "has 14 steps before the split, and training needs 16"),
        ({"series": as_series([*range(99), np.nan])}, "NaN.*2000-04-09"),
        ({"metric": metrics.merr}, "negative"),
        ({"metric": metrics.r2_score}, "lower is better"),
        ({"future_covariates": SERIES}, "takes no future_covariates"),
        ({"past_covariates": [SERIES] * 2}, "one series or 1"),
        ({"augment": ["czz"]}, "Did you mean"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": [1, 1]}, "different"),
        ({"split": 1.5}, "split must be"),
        ({"horizon": 0}, "horizon must be"),
        ({"scaler": "standard"}, "Darts transformer"),
    ],
)
def test_mistakes_are_named_before_any_fit(options, message):
    with recording_fits() as batches, pytest.raises(ValueError, match=message):
        compare(**options)
    assert not batches


def test_a_plain_function_is_a_metric():
    def mean_gap(actual, predicted):
        return np.abs(actual.values() - predicted.values()).mean()

    series = seasonal(channels=2)
    own, darts_own = (
        compare(series=series, metric=m).table().error for m in (mean_gap, metrics.mae)
    )
    pd.testing.assert_series_equal(own, darts_own)


def test_static_covariates_are_scaled_but_ids_to_embed_are_not():
    statics = [
        pd.DataFrame({"area": [area], "store": [store]}) for area, store in [(5e4, 0), (2e4, 2)]
    ]
    model = plain("TFTModel", categorical_embedding_sizes={"store": 3})
    with recording_fits() as batches:
        compare(
            model, [SERIES.with_static_covariates(one) for one in statics], [], 1, num_samples=2
        )
    assert stacked(batches, "static_covariates").unique(dim=0).tolist() == [[[0, 2]], [[1, 0]]]


def test_static_text_is_numbered_and_scaled():
    panel = [SERIES.with_static_covariates(pd.Series({"id": name})) for name in "abc"]
    with recording_fits() as batches:
        compare(plain("TiDEModel"), panel, [], 1)
    assert stacked(batches, "static_covariates").unique().tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(("split", "first"), [(60, 60), (-15, 85), (np.int64(60), 60)])
def test_a_number_of_steps_is_one_date_for_a_ragged_panel(split, first):
    panel = [SERIES[10:95], SERIES, SERIES[25:]]
    scores = compare(series=panel, augment=[], seeds=1, split=split).scores()
    assert set(scores.groupby("series").start.min()) == {SERIES.time_index[first]}


def test_only_a_split_for_each_series_lets_them_differ():
    scores = compare(series=[SERIES, SERIES[10:]], augment=[], seeds=1, split=[60, 60]).scores()
    assert scores.groupby("series").start.min().tolist() == list(SERIES.time_index[[60, 70]])
    with pytest.raises(ValueError, match="time zone"):
        compare(split=pd.Timestamp("2000-03-01", tz="UTC"))


def with_unweighted(value, steps=(30, 31, 88)):
    values, weight = SERIES.values(), np.ones(len(SERIES))
    values[list(steps)], weight[list(steps)] = value, 0
    return {"series": SERIES.with_values(values), "sample_weight": as_series(weight)}


def largest_gap(actual, predicted):
    return np.abs(actual.values() - predicted.values()).max()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scaler": Scaler(StandardScaler()), "metric": metrics.mase},
        {"metric": largest_gap, "model": plain(trainer={"callbacks": [EarlyStopping("val_loss")]})},
        {"model": plain(likelihood=GaussianLikelihood()), "num_samples": 20},
    ],
)
def test_a_value_with_no_weight_changes_nothing(options):
    first, *others = (
        compare(augment="auto", **with_unweighted(value), **options).table().drop(columns="seconds")
        for value in (1100, -9999, np.nan)
    )
    assert first.error.notna().all()
    for other in others:
        pd.testing.assert_frame_equal(other, first, check_exact=True)


def test_steps_with_no_weight_are_left_out_of_each_forecasts_error():
    result = compare(augment=[], seeds=1, season=7, metric=metrics.mae, **with_unweighted(-9999))
    values = SERIES.values()[:, 0]
    expected = np.mean([abs(values[step] - values[step - 7]) for step in (86, 87, 89)])
    naive = result.scores().query("augment == 'seasonal naive'").set_index("start").error
    assert naive[SERIES.time_index[86]] == pytest.approx(expected)


def test_the_answer_names_the_lowest_error_first_and_then_how_sure_that_is():
    result, rng = compare(augment=["auto", "cz"], seeds=3), np.random.default_rng(0)
    steady = rng.uniform(0.99, 1.01, (3, 1, 17))

    def answer(naive=20.0, **losses):
        results = {
            name: {
                seed: replace(fit, losses=(losses[name] * steady)[seed])
                for seed, fit in fits.items()
            }
            for name, fits in result.results.items()
        }
        baseline = replace(result.naive, losses=naive * steady[0])
        return replace(result, results=results, baselines={"seasonal naive": baseline}).answer()

    unsure = answer(none=10.0, auto=np.array([2.0, 5.0, 11.9])[:, None, None], cz=9.1)
    assert re.match(
        r"auto has the lowest error, 6\.\d+,.* not certain.*Clearly better.*: cz", unsure
    )
    assert re.match(r"cz has the lowest .* 50% .* clear\.$", answer(none=10.0, auto=11.0, cz=5.0))
    assert answer(1.0, none=10.0, auto=11.0, cz=5.0).startswith("The seasonal-naive forecast has")
    assert re.match("No augmentation has the .* does harm", answer(none=1.0, auto=2.0, cz=3.0))


def test_a_subclass_of_the_plateau_scheduler_gets_its_validation_set():
    class Patient(torch.optim.lr_scheduler.ReduceLROnPlateau):
        pass

    result = compare(plain(lr_scheduler_cls=Patient), augment=[], seeds=1)
    assert not result.failures and "validation set" in repr(result)


@pytest.mark.parametrize(
    ("devices", "first"), [("1,", [1]), ("2, 3", [2]), ((1, 0), [1]), ("2", 1), (2, 1), ("auto", 1)]
)
def test_the_first_of_the_users_devices_is_taken(devices, first):
    spec = ModelSpec.of(plain(trainer={"devices": devices}))
    assert spec.build(None, 0).trainer_params["devices"] == first


def test_the_naive_period_suits_the_horizon():
    steps = np.random.default_rng(0).normal(size=200)
    assert compare(series=as_series(steps.cumsum()), augment=[], seeds=1).season == 1
    undated = TimeSeries.from_values(np.sin(np.arange(200) * 2 * np.pi / 9) + 0.1 * steps)
    assert compare(series=undated, augment=[], seeds=1).season % 9 == 0


def test_a_subclass_that_sets_its_own_augmenter():
    class Preset(darts_cz.DLinearModel):
        def __init__(
            self, input_chunk_length, output_chunk_length, output_chunk_shift=0, mine=1, **k
        ):
            super().__init__(input_chunk_length, output_chunk_length, augment="noise(9)", **k)

    model = Preset(12, 4, n_epochs=1)
    assert compare(model, augment=None).table().ratio["noise(scale=9.0)"] != 1
    assert "mine" not in model.to_darts().untrained_model().model_params


@pytest.mark.parametrize(
    "model",
    [plain("DLinearModel"), darts_cz.LinearRegressionModel(4, 4, output_chunk_length=4)],
    ids=["network", "regression"],
)
def test_a_lone_model_may_not_read_past_covariates_from_the_test_period(model):
    options = {"past_covariates": seasonal(100, seed=1), "seeds": 1}
    with pytest.raises(ValueError, match="would read past_covariates from the test period"):
        compare(model, horizon=5, **options)
    assert compare(model, horizon=4, **options).table().error.notna().all()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_progress_bar_is_drawn_only_on_a_terminal(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    darts_cz.compare(darts_cz.LinearRegressionModel(4), SERIES, "cz", 1, n_jobs=1)
    printed = capsys.readouterr()
    assert not printed.out and bool(printed.err) == is_terminal


def test_no_folder_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = drop_in("DLinearModel", save_checkpoints=True, log_tensorboard=True)
    compare(model, seeds=1)
    fitted = drop_in("DLinearModel", augment="cz").fit(seasonal())
    fitted.save("model.pt")
    type(fitted).load("model.pt").to_darts().predict(4)
    left = {path.name for path in tmp_path.iterdir()}
    # Torch keeps one cache folder there for each user.
    assert {name for name in left if "torchinductor" not in name} == {"model.pt", "model.pt.ckpt"}
