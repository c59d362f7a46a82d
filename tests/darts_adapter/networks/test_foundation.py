"""The wrapped networks: Chronos-2 as a tiny model with random weights, and NeuralForecast."""

import json

import pytest
import torch
from darts.models.forecasting.chronos2_model import _Chronos2Module
from safetensors.torch import save_file
from support import QUIET, seasonal, weights

import darts_cz
from darts_cz import Chronos2Model

CONFIG = {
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


@pytest.fixture
def tiny(tmp_path):
    torch.manual_seed(0)
    module = _Chronos2Module(**CONFIG, input_chunk_length=12, output_chunk_length=4)
    save_file(module.state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    usual = {"n_epochs": 1, "random_state": 0, "pl_trainer_kwargs": QUIET, "local_dir": "."}
    return lambda **settings: Chronos2Model(12, 4, **usual | settings)


def test_fine_tuning_is_augmented_as_a_probabilistic_fit(tiny):
    plain, model = (tiny(enable_finetuning=True, augment=a).fit(seasonal()) for a in (None, "auto"))
    assert "simulate" in model.chosen_augment and not torch.equal(weights(model), weights(plain))
    model.save("model.pt")
    assert (
        Chronos2Model.load("model.pt").predict(4) == model.predict(4) == model.to_darts().predict(4)
    )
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
