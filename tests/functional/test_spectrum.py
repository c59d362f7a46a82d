import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from darts_cz.functional import scale_down, scale_down_map, singular_values


def figure_1(z, lam, rho):
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    small = np.cumsum(s) / np.sum(s) > rho
    small[0] = rho == 0
    return (u * np.where(small, lam * s, s)) @ vt


@st.composite
def matrices(draw):
    """Wide, tall and rank-deficient."""
    rows, columns = draw(st.integers(1, 40)), draw(st.integers(1, 40))
    rank = draw(st.integers(1, min(rows, columns)))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    size = draw(st.sampled_from([1e-6, 1.0, 1e6]))
    return size * rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))


lams, rhos = st.floats(0, 2), st.sampled_from([0, 0.1, 0.5, 0.8, 0.9, 0.99])


@given(matrices(), lams, rhos)
def test_both_forms_match_a_direct_svd(z, lam, rho):
    tensor, expected = torch.from_numpy(z), figure_1(z, lam, rho)
    tolerance = 1e-6 * np.abs(z).max()
    np.testing.assert_allclose(scale_down(tensor, lam, rho), expected, atol=tolerance)
    tracked = scale_down(tensor.clone().requires_grad_(), lam, rho).detach()
    np.testing.assert_allclose(tracked, expected, atol=tolerance)
    np.testing.assert_allclose(scale_down_map(tensor, lam, rho)(tensor), expected, atol=tolerance)


@given(matrices(), rhos)
def test_lambda_one_is_the_identity(z, rho):
    tensor = torch.from_numpy(z).float()
    assert torch.equal(scale_down(tensor, 1.0, rho), tensor)


@given(matrices(), st.floats(0, 1))
def test_leading_values_are_kept_and_the_rest_scaled(z, lam):
    before = np.linalg.svd(z, compute_uv=False)
    after = np.linalg.svd(scale_down(torch.from_numpy(z), lam, 0.7), compute_uv=False)
    kept = max(1, (before.cumsum() <= 0.7 * before.sum()).sum())
    np.testing.assert_allclose(after[:kept], before[:kept], atol=1e-6 * before[0])
    np.testing.assert_allclose(after[kept:], lam * before[kept:], atol=1e-6 * before[0])
    np.testing.assert_allclose(singular_values(torch.from_numpy(z)), before, atol=1e-6 * before[0])


@pytest.mark.parametrize("z", [torch.zeros(8, 5), torch.full((8, 5), 0.3), torch.rand(1, 5)])
def test_a_batch_of_rank_one_or_less_is_unchanged(z):
    assert torch.equal(scale_down(z, 0.0, 0.9), z)


@pytest.mark.parametrize("size", [1e-300, 1e-170, 1e160, 1e300])
@pytest.mark.parametrize("shape", [(32, 18), (12, 40)])
def test_the_result_scales_with_its_input(shape, size):
    z = np.random.default_rng(0).normal(size=shape)
    scaled = torch.from_numpy(z * size)
    for result in (scale_down(scaled, 0.3, 0.8), scale_down_map(scaled, 0.3, 0.8)(scaled)):
        np.testing.assert_allclose(result / size, figure_1(z, 0.3, 0.8), atol=1e-9)


@pytest.mark.parametrize("shape", [(20, 7), (7, 20)])
def test_leading_dimensions_hold_matrices_of_their_own(shape):
    rng = np.random.default_rng(0)
    z, lams = rng.normal(size=(2, 3, *shape)).cumsum(axis=3), rng.random((2, 3))
    z[0, 0], z[0, 1], z[1, 2] = 0, 1e9 * z[0, 1], rng.normal(size=shape)
    result = scale_down(torch.from_numpy(z), torch.from_numpy(lams), 0.8)
    assert not result[0, 0].any()
    for place in list(np.ndindex(2, 3))[1:]:
        np.testing.assert_allclose(result[place], figure_1(z[place], lams[place], 0.8), rtol=1e-6)


def test_offset_data_keeps_its_level():
    z = 1000 + torch.randn(32, 18, generator=torch.Generator().manual_seed(0))
    assert scale_down(z, 0.0, 0.9).mean().item() == pytest.approx(z.mean().item(), rel=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_dtype_is_kept_and_autocast_ignored(dtype):
    z = torch.rand(16, 9, generator=torch.Generator().manual_seed(0)).to(dtype)
    with torch.autocast("cpu", torch.bfloat16):
        result = scale_down(z, 0.3, 0.8)
    assert result.dtype == dtype
    expected = figure_1(z.double().numpy(), 0.3, 0.8)
    np.testing.assert_allclose(result.double(), expected, atol=max(1e-6, torch.finfo(dtype).eps))


def test_gradients_are_finite_at_repeated_and_zero_singular_values():
    z = torch.diag(torch.tensor([3.0, 1, 1, 1, 0, 0])).requires_grad_()
    scale_down(z, 0.5, 0.5).sum().backward()
    assert z.grad.isfinite().all() and z.grad.abs().sum() > 0


@pytest.mark.parametrize(
    ("z", "rho", "cause"),
    [
        (torch.tensor([[1.0, torch.nan]]), 0.9, "NaN"),
        (torch.ones(2), 0.9, "matrix"),
        (torch.ones(2, 2), 90, "rho"),
    ],
)
def test_bad_input_is_named(z, rho, cause):
    with pytest.raises(ValueError, match=cause):
        scale_down(z, 0.5, rho)


def test_the_kernel_and_augmenters_do_not_import_darts():
    code = (
        "import sys, darts_cz; darts_cz.functional.scale_down; darts_cz.ComfortZone; "
        "sys.exit('darts' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_values_that_sum_to_exactly_rho_are_kept():
    z = torch.diag(torch.tensor([4.0, 2, 1, 1]))
    assert scale_down(z, 0.0, 0.75).diagonal().tolist() == [4, 2, 0, 0]


def test_a_faint_singular_value_is_still_scaled():
    z = torch.diag(torch.tensor([1, 1e-5], dtype=torch.float64))
    assert scale_down(z, 0.5, 0.9).diagonal().tolist() == pytest.approx([1, 5e-6])


def long_rows(kind):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(32, 5000))
    smooth = rng.normal(size=(32, 3)) @ rng.normal(size=(3, 5000))
    return {
        "noisy windows": 0.5 + 0.05 * (smooth + noise),
        "faint noise": 1 + 1e-5 * noise,
        "repeated rows": noise[np.arange(32) % 5],
        "huge": 1e25 * (smooth + noise),
        "tiny": 1e-21 * (smooth + noise),
    }[kind].astype(np.float32)


@pytest.mark.parametrize("kind", ["noisy windows", "faint noise", "repeated rows", "huge", "tiny"])
def test_long_float32_rows_match_an_svd_in_float64(kind):
    z = long_rows(kind)
    expected, tensor = figure_1(z.astype(float), 0.3, 0.9), torch.from_numpy(z)
    for result in (scale_down(tensor, 0.3, 0.9), scale_down_map(tensor, 0.3, 0.9)(tensor)):
        np.testing.assert_allclose(result, expected, atol=1e-5 * np.abs(z).max(), rtol=0)


def test_nan_in_long_rows_is_named():
    z = long_rows("noisy windows")
    z[3, 7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        scale_down(torch.from_numpy(z), 0.3, 0.9)
