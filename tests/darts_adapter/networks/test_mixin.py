"""The drop-ins in everything that takes a Darts model."""

import subprocess
import sys
from pathlib import Path

import darts.models
import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from darts.explainability import TFTExplainer
from darts.metrics import mae
from darts.models import ConformalNaiveModel, NaiveEnsembleModel, RegressionEnsembleModel
from support import QUIET, drop_in, plain, seasonal, settings_for, stacked, trained_on, weights

import darts_cz

SERIES = seasonal()


class MyDartsModel(darts.models.DLinearModel):
    def __init__(self, input_chunk_length, output_chunk_length, output_chunk_shift=0, **kwargs):
        super().__init__(input_chunk_length, output_chunk_length, kernel_size=3, **kwargs)


class MyModel(darts_cz.AugmentMixin, MyDartsModel):
    pass


class Louder(darts_cz.UniformNoise):
    pass


def in_order():
    return {"dataloader_kwargs": {"shuffle": False}}


def test_the_mixin_on_a_users_model_with_a_users_augmenter():
    model = MyModel(12, 4, augment=Louder(0.5), n_epochs=1, pl_trainer_kwargs=QUIET)
    assert stacked(trained_on(model, SERIES), "past_target").min() < 0
    model.save("model.pt")
    assert MyModel.load("model.pt").augment == model.untrained_model().augment == Louder(0.5)
    assert type(model.to_darts()) is MyDartsModel
    with pytest.raises(TypeError, match="AugmentMixin, <a Darts"):
        type("Backwards", (MyDartsModel, darts_cz.AugmentMixin), {})


def test_a_misspelt_augmenter_deletes_no_checkpoints(tmp_path):
    options = {
        "save_checkpoints": True,
        "model_name": "m",
        "work_dir": tmp_path,
        "force_reset": True,
    }
    drop_in(**options).fit(SERIES)
    with pytest.raises(ValueError, match="Did you mean"):
        drop_in(augment="czz", **options)
    assert list(tmp_path.glob("m/checkpoints/last-*"))


@pytest.mark.parametrize("earlier_fits", [0, 1])
def test_a_resumed_fit_draws_what_it_would_have_drawn(tmp_path, earlier_fits):
    def train(epochs, **options):
        model = drop_in(augment="cz + noise", **options)
        for _ in range(earlier_fits):
            model.fit(SERIES, **in_order())
        return model.fit(SERIES, epochs=epochs, **in_order())

    train(2, save_checkpoints=True, model_name="m", work_dir=str(tmp_path))
    resumed = darts_cz.NBEATSModel.load_from_checkpoint("m", str(tmp_path), best=False)
    assert torch.equal(weights(resumed.fit(SERIES, epochs=4, **in_order())), weights(train(4)))


def test_each_epoch_and_each_fit_draws_anew():
    model = drop_in(augment="noise", n_epochs=2, batch_size=100)
    batches = [*trained_on(model, SERIES, **in_order()), *trained_on(model, SERIES, **in_order())]
    assert len({batch.past_target.sum().item() for batch in batches}) == 4


def test_to_darts_loads_where_this_package_is_missing():
    model = drop_in(augment=darts_cz.ComfortZone()).fit(SERIES)
    model.to_darts().save("model.pt")
    code = (
        "import sys; sys.modules['darts_cz'] = None; from darts.models import NBEATSModel; "
        "print(NBEATSModel.load('model.pt').predict(4).values().sum())"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert float(output) == pytest.approx(model.predict(4).values().sum())


@pytest.mark.parametrize("source", ["file", "checkpoint"])
def test_a_saved_plain_model_loads_as_a_drop_in_that_trains_on(source):
    old = plain(save_checkpoints=True, model_name="m", work_dir="runs").fit(SERIES)
    old.save("plain.pt")
    if source == "file":
        model = darts_cz.NBEATSModel.load("plain.pt")
    else:
        model = darts_cz.NBEATSModel.load_from_checkpoint("m", "runs", best=False)
    assert type(model) is darts_cz.NBEATSModel and model.augment is None
    model.augment = "level(9)"
    assert stacked(trained_on(model, SERIES, epochs=2), "past_target").max() > 2
    assert model.model_params["augment"] == "level(9)"
    assert model.to_darts().predict(4) == model.predict(4) != old.predict(4)


def test_to_darts_is_a_copy():
    model = drop_in(augment="cz").fit(SERIES)
    copy, before = model.to_darts(), weights(model)
    assert not torch.equal(weights(model.fit(SERIES)), before) and torch.equal(
        weights(copy), before
    )
    assert model.model_params["augment"] == "cz" and "augment" not in copy.model_params


@pytest.mark.parametrize("clean", [False, True])
def test_tcn_with_weight_norm_saves_and_loads(clean):
    model = drop_in("TCNModel", augment="cz", weight_norm=True).fit(SERIES)
    model.save("model.pt", clean=clean)
    loaded = darts_cz.TCNModel.load("model.pt", pl_trainer_kwargs=QUIET)
    assert loaded.predict(4, SERIES) == model.predict(4) and loaded.augment == model.augment


@pytest.mark.parametrize("source", [plain, lambda: drop_in(augment="mixup")])
def test_load_weights_from_another_augmenter_or_plain_darts(source):
    trained, model = source().fit(SERIES), drop_in(augment="cz")
    trained.save("model.pt")
    model.load_weights("model.pt")
    assert torch.equal(weights(model), weights(trained))


@pytest.mark.parametrize("precision", ["64-true", "bf16-mixed", "16-mixed", "bf16-true"])
def test_precisions(precision):
    series = SERIES.astype(np.float64) if precision == "64-true" else SERIES
    trainer = {"precision": precision, "gradient_clip_val": 1.0}
    model = drop_in(augment="cz + freq_mask", trainer=trainer)
    dtype = trained_on(plain(trainer=trainer), series)[0].past_target.dtype
    assert {batch.future_target.dtype for batch in trained_on(model, series)} == {dtype}
    assert weights(model).isfinite().all()


@pytest.mark.parametrize(
    ("options", "fused"),
    [
        ({"augment": "cz", "optimizer_kwargs": {"lr": 0.01}}, True),
        ({}, None),
        ({"augment": "cz", "optimizer_kwargs": {"foreach": True}}, None),
        ({"augment": "cz", "optimizer_cls": torch.optim.SGD}, None),
    ],
)
def test_adam_is_fused_only_for_the_fit_and_only_if_the_user_left_it_open(options, fused):
    model = drop_in(**options).fit(SERIES)
    assert model.trainer.optimizers[0].defaults["fused"] is fused
    assert model.model.optimizer_kwargs == options.get("optimizer_kwargs", {})
    assert "training_step" not in vars(model.model)


def test_a_users_own_trainer_augments_and_stays_clean_for_other_models():
    trainer = pl.Trainer(max_epochs=1, logger=False, enable_checkpointing=False, **QUIET)
    ours = drop_in(augment="cz").fit(SERIES, trainer=trainer)
    assert torch.equal(weights(ours), weights(drop_in(augment="cz").fit(SERIES)))
    assert not any("darts_cz" in type(callback).__module__ for callback in trainer.callbacks)


def test_lr_find_and_scale_batch_size_leave_one_augmenter_on():
    model = drop_in(augment="noise(1.0)", n_epochs=5).fit(SERIES, epochs=1)
    assert len(model.lr_find(SERIES, num_training=8).results["loss"]) > 1
    assert model.scale_batch_size(SERIES, max_trials=2) > 2
    assert -0.5 <= stacked(trained_on(model, SERIES, epochs=1), "past_target").min() < -0.3


def test_a_fit_that_fails_leaves_nothing_attached():
    class Fail(pl.Callback):
        def on_train_batch_end(self, trainer, module, *_):
            raise RuntimeError(module)

    with pytest.raises(RuntimeError) as caught:
        drop_in(augment="cz", trainer={"callbacks": [Fail()]}).fit(SERIES)
    assert "training_step" not in vars(caught.value.args[0])


def test_gridsearch_over_augment_in_parallel():
    grid = {name: [value] for name, value in settings_for(n_epochs=8).items()}
    grid |= {"optimizer_kwargs": [{"lr": 0.02}], "augment": ["noise(50)", darts_cz.ComfortZone()]}
    model, best, _ = darts_cz.NBEATSModel.gridsearch(
        grid, SERIES[:76], val_series=SERIES[76:], metric=mae, n_jobs=2
    )
    assert best["augment"] == model.augment == darts_cz.ComfortZone()


def test_backtest_with_refits_augments_each():
    errors = [
        drop_in(augment=augment).backtest(SERIES, start=74, forecast_horizon=4, metric=mae)
        for augment in ("noise(1.0)", "noise(1.0)", None)
    ]
    assert errors[0] == errors[1] != errors[2]


def test_ensembles_and_conformal_models():
    members = [drop_in(augment="cz"), drop_in("TCNModel", augment="mixup")]
    alone = [member.untrained_model().fit(SERIES) for member in members]
    mean = np.mean([model.predict(4).values() for model in alone], axis=0)
    ensemble = NaiveEnsembleModel(members).fit(SERIES)
    np.testing.assert_allclose(ensemble.predict(4).values(), mean, atol=1e-6)
    ensemble.save("ensemble.pkl")
    assert NaiveEnsembleModel.load("ensemble.pkl").predict(4) == ensemble.predict(4)
    stacking = RegressionEnsembleModel([m.untrained_model() for m in members], 8).fit(SERIES)
    assert len(stacking.predict(4)) == 4
    conformal = ConformalNaiveModel(alone[0], [0.1, 0.5, 0.9])
    bands = conformal.predict(4, SERIES, predict_likelihood_parameters=True)
    np.testing.assert_allclose(bands.values()[:, 1:2], alone[0].predict(4).values(), atol=1e-6)


def test_the_tft_explainer():
    model = drop_in("TFTModel", augment="cz").fit(SERIES)
    assert TFTExplainer(model).explain().get_attention().values().shape == (16, 4)


def test_onnx_export():
    drop_in("DLinearModel", augment="cz").fit(SERIES).to_onnx("model.onnx")
    assert Path("model.onnx").stat().st_size > 0
