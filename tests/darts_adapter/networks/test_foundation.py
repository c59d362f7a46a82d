"""The wrapped networks: tiny foundation models with random weights, and NeuralForecast."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
from business import stores
from darts.models.forecasting.chronos2_model import _Chronos2Module
from darts.models.forecasting.patchtst_fm_model import _PatchTSTFMModule
from darts.models.forecasting.timesfm2p5_model import _TimesFM2p5Module
from darts.models.forecasting.timesfm3_model import _TimesFM3Module
from safetensors.torch import save_file
from support import QUIET, seasonal, weights

import darts_cz
from darts_cz import models
from darts_cz.forecasting import ensemble
from darts_cz.forecasting.members.networks import plan

CHRONOS = {
    "d_model": 8,
    "d_kv": 4,
    "d_ff": 8,
    "num_layers": 1,
    "num_heads": 2,
    "chronos_config": {
        "context_length": 64,
        "input_patch_size": 4,
        "input_patch_stride": 4,
        "output_patch_size": 4,
        "time_encoding_scale": 64,
        "use_reg_token": True,
        "max_output_patches": 4,
        "quantiles": [0.1, 0.5, 0.9],
    },
}
PATCH_TST = {
    "context_length": 32,
    "d_patch": 4,
    "d_model": 8,
    "n_head": 2,
    "n_layer": 1,
    "num_quantile": 3,
    "quantile_levels": [0.25, 0.5, 0.75],
}
TIMES_FM_3 = {
    "input_patch_len": 4,
    "output_patch_len": 8,
    "quantiles": [0.1, 0.5, 0.9],
    "residual_block_config": {
        "hidden_dims": 8,
        "output_dims": 8,
        "use_bias": False,
        "activation": "relu",
    },
    "transformer_config": {
        "num_layers": 1,
        "transformer": {
            "model_dims": 8,
            "hidden_dims": 8,
            "num_heads": 2,
            "attention_norm": "rms",
            "feedforward_norm": "rms",
            "qk_norm": "rms",
            "use_rope_seq": True,
            "use_rope_var": False,
            "use_bias": False,
            "ff_activation": "relu",
            "deterministic": True,
            "max_variates": 4,
        },
    },
}
MODULES = {
    "Chronos2Model": (_Chronos2Module, CHRONOS),
    "PatchTSTFMModel": (_PatchTSTFMModule, PATCH_TST),
    "TimesFM2p5Model": (_TimesFM2p5Module, {}),
    "TimesFM3Model": (_TimesFM3Module, TIMES_FM_3),
}


def narrowed(sizes, width=8):
    """TimesFM 2.5 takes its sizes from its class, and not from a file."""
    stack = sizes.stacked_transformers
    layer = replace(stack.transformer, model_dims=width, hidden_dims=width, num_heads=2)
    head = {"input_dims": width, "hidden_dims": width}
    return replace(
        sizes,
        tokenizer=replace(sizes.tokenizer, hidden_dims=width, output_dims=width),
        stacked_transformers=replace(stack, num_layers=1, transformer=layer),
        output_projection_point=replace(sizes.output_projection_point, **head),
        output_projection_quantiles=replace(sizes.output_projection_quantiles, **head),
    )


@pytest.fixture
def name():
    return "Chronos2Model"


@pytest.fixture
def tiny(name, tmp_path, monkeypatch):
    monkeypatch.setattr(_TimesFM2p5Module, "config", narrowed(_TimesFM2p5Module.config))
    torch.manual_seed(0)
    module_class, config = MODULES[name]
    module = module_class(**config, input_chunk_length=12, output_chunk_length=4)
    save_file(module.state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(config))
    usual = {"n_epochs": 1, "random_state": 0, "pl_trainer_kwargs": QUIET, "local_dir": "."}
    if name == "TimesFM3Model":
        usual["accept_license"] = True  # It covers the published weights, which are not used here.
    return lambda **settings: getattr(darts_cz, name)(12, 4, **usual | settings)


@pytest.mark.parametrize("name", MODULES)
def test_fine_tuning_is_augmented_as_a_probabilistic_fit(tiny):
    plain, model = (tiny(enable_finetuning=True, augment=a).fit(seasonal()) for a in (None, "auto"))
    assert "simulate" in model.chosen_augment and not torch.equal(weights(model), weights(plain))
    assert weights(model).isfinite().all()
    model.save("model.pt")
    loaded = type(model).load("model.pt")
    assert loaded.predict(4) == model.predict(4) == model.to_darts().predict(4)
    with pytest.raises(ValueError, match="distort its intervals"):
        tiny(enable_finetuning=True, augment="flip")


def test_a_model_that_does_not_train_takes_no_augmenter(tiny):
    with pytest.raises(ValueError, match="does not train"):
        tiny(augment="auto")
    listed = [tiny(), tiny(enable_finetuning=True)]
    table = darts_cz.compare(listed, seasonal(), ["auto"], 2, n_jobs=1, verbose=False).table()
    assert list(table.augment) == ["none", "none", "auto", "none"] and table.error.notna().all()


def test_a_neuralforecast_network_is_augmented_and_saved():
    pytest.importorskip("neuralforecast")
    settings = {"model": "MLP", "model_kwargs": {"hidden_size": 8}, "pl_trainer_kwargs": QUIET}
    plain, model = (
        darts_cz.NeuralForecastModel(12, 4, augment=text, n_epochs=1, **settings).fit(seasonal())
        for text in (None, "auto")
    )
    model.save("model.pt")
    assert type(model).load("model.pt").predict(4) == model.predict(4) != plain.predict(4)


def test_pretrained_adds_chronos_to_the_blend_and_its_weights_stay_out_of_the_file(monkeypatch):
    sizes = CHRONOS["chronos_config"] | {"context_length": 256, "quantiles": plan.CHRONOS_LEVELS}
    config = CHRONOS | {"chronos_config": sizes}
    torch.manual_seed(0)
    module = _Chronos2Module(**config, input_chunk_length=12, output_chunk_length=4)
    save_file(module.state_dict(), "model.safetensors")
    Path("config.json").write_text(json.dumps(config))
    monkeypatch.setattr(models, "Chronos2Model", partial(models.Chronos2Model, local_dir="."))
    monkeypatch.setattr(ensemble, "SMALLEST_WEIGHT", 0)
    table = stores(2, days=150, ahead=4)
    columns = {"target": "sales", "future_covariates": "promo", "static_covariates": "region"}
    forecaster = darts_cz.Forecaster(4, pretrained=True, id="store", **columns).fit(table)
    # Random weights forecast badly, which the held-out test finds.
    assert re.search(r"9\d% the analog model; \d% Chronos-2|100% the", " ".join(forecaster.notes))
    forecaster.save("saved.zip")
    assert ZipFile("saved.zip").getinfo("member-1").file_size < 10_000
    assert darts_cz.Forecaster.load("saved.zip").predict().equals(forecaster.predict())
