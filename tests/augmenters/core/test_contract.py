"""What holds for every augmenter."""

import copy
import dataclasses
import pickle

import pytest
import torch
from support import AUGMENTERS

from darts_cz import TrainingData, Window, parse

pytestmark = pytest.mark.parametrize("augmenter", AUGMENTERS, ids=str)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def batch(rows=16, past=31, future=8, channels=2):
    steps = torch.randn(rows, past + future, channels, generator=seeded(99))
    values = 0.5 + 0.05 * steps.cumsum(1)
    return values[:, :past].clone(), values[:, past:].clone()


def fitted(augmenter, window):
    return augmenter.fitted(TrainingData.of_batch(window))


def with_chance(augmenter, p):
    if hasattr(augmenter, "parts"):
        return type(augmenter)(*augmenter.parts, p=p)
    return dataclasses.replace(augmenter, p=p)


def test_it_changes_the_batch_repeatably_and_not_in_place(augmenter):
    x, y = batch()
    state = torch.get_rng_state()
    first, again, other = (augmenter(x, y, seeded(seed))[0] for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert not torch.equal(first, x) or not torch.equal(other, x)
    assert all(map(torch.equal, (x, y), batch()))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(16, 31, 8, 2), (1, 12, 4, 1), (2, 1, 1, 1), (64, 2, 1, 3)])
def test_shape_and_dtype_are_kept(augmenter, shape, dtype):
    before = [tensor.to(dtype) for tensor in batch(*shape)]
    for old, new in zip(before, augmenter(*before, seeded()), strict=True):
        assert (new.shape, new.dtype) == (old.shape, dtype) and new.isfinite().all()


def test_flat_features_with_one_label(augmenter):
    x, y = augmenter(torch.rand(9, 5), torch.rand(9))
    assert (x.shape, y.shape) == ((9, 5), (9,))


@pytest.mark.parametrize("value", [0.0, 0.7])
def test_a_constant_batch_stays_finite(augmenter, value):
    x, y = augmenter(torch.full((8, 12, 1), value), torch.full((8, 4, 1), value), seeded())
    assert x.isfinite().all() and y.isfinite().all()


def test_p_is_the_chance_for_each_window(augmenter):
    x, y = batch(rows=400)

    def changed(p):
        moved = [with_chance(augmenter, p)(x, y, seeded(seed))[0] for seed in range(4)]
        return torch.stack([(new != x).flatten(1).any(1).float().mean() for new in moved])

    assert changed(0).sum() == 0
    assert changed(0.3).sum() / changed(1).sum() == pytest.approx(0.3, abs=0.07)


def test_it_survives_text_pickle_and_copy(augmenter):
    for twin in (
        parse(str(augmenter)),
        pickle.loads(pickle.dumps(augmenter)),
        copy.copy(augmenter),
    ):
        assert twin == augmenter and hash(twin) == hash(augmenter)


def test_the_transform_repeats_the_draw(augmenter):
    window = Window.join(*batch())
    moved, transform = fitted(augmenter, window).apply(window, seeded())
    assert torch.equal(transform(window).inputs, moved.inputs)
    assert torch.equal(transform(window).labels, moved.labels)


def test_a_linear_covariate_effect_is_kept(augmenter):
    """Twice a covariate in the target comes out as twice the covariate that comes out."""
    window = Window.join(*batch(channels=1))
    flag = (torch.rand(window.target.shape, generator=seeded(5)) < 0.3).float()
    promoted = window._replace(target=window.target + 2 * flag, covariates=flag)
    moved, transform = fitted(augmenter, window).apply(promoted, seeded())
    effect = moved.labels - transform(window).labels
    torch.testing.assert_close(effect, 2 * moved.covariates[:, 31:], atol=1e-4, rtol=0)


def test_gradients_reach_the_input(augmenter):
    x, y = batch()
    augmenter(x.requires_grad_(), y, seeded())[0].square().sum().backward()
    assert x.grad.isfinite().all() and x.grad.abs().sum() > 0


def test_its_search_space_is_accepted(augmenter):
    for setting, search in augmenter.search_space().items():
        for bound in (search.low, search.high):
            if setting != "p":
                assert getattr(dataclasses.replace(augmenter, **{setting: bound}), setting) == bound
    assert "p" in augmenter.search_space()


@pytest.mark.parametrize("probabilistic", [False, True])
@pytest.mark.parametrize("shape", [(16, 31, 8, 2), (40, 6, 2, 1), (1, 12, 4, 1), (40, 200, 40, 2)])
def test_several_batches_at_once_come_out_as_each_does_alone(augmenter, shape, probabilistic):
    rows, *sizes = shape
    x, y = (values.double() for values in batch(3 * rows, *sizes))
    window = Window.join(x, y)._replace(probabilistic=probabilistic)
    augmenter = fitted(augmenter, window)
    together, _ = augmenter.apply(window._replace(batches=3), tuple(map(seeded, range(3))))
    for index, target in enumerate(window.target.split(rows)):
        alone, _ = augmenter.apply(window._replace(target=target), seeded(index))
        own = slice(index * rows, (index + 1) * rows)
        torch.testing.assert_close(together.inputs[own], alone.inputs, atol=1e-9, rtol=0)
        torch.testing.assert_close(together.labels[own], alone.labels, atol=1e-9, rtol=0)
