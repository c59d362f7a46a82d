from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import torch
from darts.utils.data import HorizonBasedTorchTrainingDataset, ShiftedTorchTrainingDataset
from darts.utils.data.torch_datasets.utils import _batch_collate_fn_train
from hypothesis import assume, given
from hypothesis import strategies as st
from support import drop_in, seasonal, weights

from darts_cz.darts_adapter.data.slicing import batch_reader


def assert_cuts_as_darts_does(make):
    indices = np.random.default_rng(0).permutation(len(make())).tolist()
    reference = make()
    expected = _batch_collate_fn_train([reference[index] for index in indices])
    found = batch_reader(make(), None)(indices)
    for field in fields(expected):
        theirs, ours = getattr(expected, field.name), getattr(found, field.name)
        assert (theirs is None) == (ours is None), field.name
        if ours is not None:
            torch.testing.assert_close(
                ours, theirs, rtol=0, atol=0, equal_nan=True, check_stride=False
            )
            assert ours.is_contiguous()


def panel(lengths):
    """Series that start late, with covariates that start earlier and end later."""
    return {
        "series": [
            seasonal(n + 3 * i, 2, i)[3 * i :].with_static_covariates(pd.Series({"size": i}))
            for i, n in enumerate(lengths)
        ],
        "past_covariates": [seasonal(70, 3, seed=7)] * len(lengths),
        "future_covariates": [seasonal(80, seed=9 + i) for i in range(len(lengths))],
    }


@given(
    st.lists(st.integers(22, 50), min_size=1, max_size=3),
    st.fixed_dictionaries(
        {
            "input_chunk_length": st.integers(1, 12),
            "output_chunk_length": st.integers(1, 8),
            "shift": st.integers(1, 14),
            "stride": st.integers(1, 5),
            "max_samples_per_ts": st.none() | st.integers(1, 9),
            "sample_weight": st.sampled_from([None, "linear"]),
            "use_static_covariates": st.booleans(),
        }
    ),
)
def test_batches_equal_darts_own(lengths, settings):
    assume(settings["input_chunk_length"] <= settings["shift"] + settings["output_chunk_length"])
    data = panel(lengths)
    assert_cuts_as_darts_does(lambda: ShiftedTorchTrainingDataset(**data, **settings))


@pytest.mark.parametrize("stride", [1, 3])
def test_horizon_based_batches_equal_darts_own(stride):
    settings = {"output_chunk_length": 4, "lh": (2, 4), "lookback": 2, "stride": stride}
    data = panel([24, 40])
    assert_cuts_as_darts_does(lambda: HorizonBasedTorchTrainingDataset(**data, **settings))


def test_windows_that_darts_pads_for_a_shift_stay_padded():
    settings = {"output_chunk_length": 4, "lh": (1, 3), "lookback": 1, "output_chunk_shift": 1}
    series = [seasonal(16), seasonal(29)]
    assert_cuts_as_darts_does(lambda: HorizonBasedTorchTrainingDataset(series, **settings))


def test_a_users_collate_function_gives_the_same_weights():
    series = [seasonal(), seasonal(50) * 9]
    cut = drop_in(augment="cz + noise").fit(series, sample_weight="linear")
    options = {"collate_fn": _batch_collate_fn_train}
    sampled = cut.untrained_model().fit(series, sample_weight="linear", dataloader_kwargs=options)
    assert torch.equal(weights(cut), weights(sampled))


def test_covariates_that_start_late_are_named():
    with pytest.raises(ValueError, match=r"past_covariates of series\[1\] start after"):
        drop_in(augment="cz").fit([seasonal()] * 2, past_covariates=[seasonal(), seasonal()[5:]])
