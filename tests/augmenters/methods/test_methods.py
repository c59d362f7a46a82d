"""Each method against its description."""

from unittest import mock

import numpy as np
import pytest
import pywt
import torch
from scipy import spatial, stats
from support import seasonal

from darts_cz import Window, parse
from darts_cz.functional.neighbours import intrinsic_dimension


def run(text, z, past=None, seed=0):
    """Augment `(rows, time)` windows, and return them joined again."""
    z = torch.as_tensor(z, dtype=torch.float64)
    past = past or z.shape[1] * 2 // 3
    moved = parse(text)(z[:, :past], z[:, past:], torch.Generator().manual_seed(seed))
    return torch.cat(moved, dim=1).numpy()


def walks(rows=32, length=37):
    return np.random.default_rng(0).normal(size=(rows, length)).cumsum(1)


def spectrum(z):
    return np.linalg.svd(z, compute_uv=False)


def test_comfort_zone_draws_one_beta_lambda_for_the_joined_window():
    z = walks(32, 18)
    kept = (spectrum(z).cumsum() <= 0.9 * spectrum(z).sum()).sum()
    factors = np.array([spectrum(run("cz(alpha=2)", z, seed=s)) / spectrum(z) for s in range(300)])
    np.testing.assert_allclose(factors[:, :kept], 1)
    np.testing.assert_allclose(factors[:, kept:].std(axis=1), 0, atol=1e-6)
    assert stats.kstest(factors[:, -1], stats.beta(2, 2).cdf).pvalue > 0.01


def test_comfort_zone_with_a_rank_and_centring():
    z = 50 + walks()
    moved = run("cz(alpha=50, rank=3, center=True)", z)
    factors = (spectrum(moved - moved.mean(0)) / spectrum(z - z.mean(0)))[:-1]
    np.testing.assert_allclose(moved.mean(0), z.mean(0))
    assert np.isclose(factors, 1).sum() == 3 and factors[3:].max() < 0.8


def test_comfort_zone_can_scale_the_large_values_instead():
    z = walks(32, 18)
    with mock.patch("darts_cz.augmenters.core.draws.beta", return_value=0.6):
        moved = run("cz(rank=2, part=large)", z)
    u, values, vt = np.linalg.svd(z, full_matrices=False)
    values[:2] *= 0.6
    np.testing.assert_allclose(moved, (u * values) @ vt, atol=1e-9)


def test_where_comfort_zone_moves_a_likelihoods_labels_it_keeps_their_noise():
    rng = np.random.default_rng(0)
    real = Window(torch.from_numpy(9 + rng.normal(size=(500, 18, 1))), 12, 12, probabilistic=True)
    with mock.patch("darts_cz.augmenters.core.draws.beta", return_value=0.6):
        moved = parse("cz(rank=1)").draw(real, torch.Generator().manual_seed(0))(real)
    assert float(moved.labels.std() / real.labels.std()) == pytest.approx(1, abs=0.03)
    assert (moved.labels - real.labels).std() > 0.5


@pytest.mark.parametrize("dimension", [1, 3, 6])
def test_the_intrinsic_dimension_of_a_flat_cloud(dimension):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, dimension)) @ np.linalg.qr(rng.normal(size=(20, 20)))[0][:dimension]
    assert intrinsic_dimension(torch.from_numpy(z)) == pytest.approx(dimension, rel=0.15)


def test_mixup_blends_each_row_with_one_other():
    shares = run("mixup(alpha=5)", np.eye(12))
    own = shares[0, 0]
    assert 0.5 <= own < 1
    np.testing.assert_allclose(np.diag(shares), own)
    np.testing.assert_allclose(np.sort(shares)[:, -2:], [[1 - own, own]] * 12)


def test_cmixup_picks_partners_with_close_labels():
    z = np.c_[np.eye(12), np.repeat([0.0, 5.0], 6)]
    moved = run("cmixup", z, past=12)
    np.testing.assert_allclose(moved[:, -1], z[:, -1])
    assert (np.diag(moved) < 1).all()


def test_noise_sizes():
    zeros = np.zeros((400, 30))
    assert stats.kstest(run("noise", zeros).ravel(), stats.uniform(-0.05, 0.1).cdf).pvalue > 0.01
    assert run("gaussian(0.2, on=window)", zeros).std() == pytest.approx(0.2, rel=0.03)
    assert np.diff(run("walk(0.2)", zeros)).std() == pytest.approx(0.2, rel=0.03)
    z = walks(400, 60) * np.repeat([1, 100], 200)[:, None]
    added = run("gaussian(0.5, relative=True)", z) - z
    assert not added[:, 40:].any()
    assert [added[:200, :40].std(), added[200:, :40].std()] == pytest.approx([0.5, 50], rel=0.06)


def test_level_trend_scale_and_flip():
    z = walks(2000, 9)
    mean = z[:, :6].mean(1, keepdims=True)
    shift, line = run("level(0.3)", z) - z, run("trend(0.3)", z) - z
    assert np.ptp(shift, axis=1).max() < 1e-9 and shift.std() == pytest.approx(0.3, rel=0.05)
    assert np.abs(np.diff(line, 2)).max() < 1e-9
    assert (line[:, -1] - line[:, 0]).std() == pytest.approx(0.3, rel=0.05)
    factor = (run("scale(0.3)", z) - mean) / (z - mean)
    assert np.ptp(factor, axis=1).max() < 1e-6
    assert np.log(factor).std() == pytest.approx(0.3, rel=0.05)
    np.testing.assert_allclose(run("flip(p=1)", z), 2 * mean - z)


def test_erase_holds_the_value_before_one_stretch():
    ramp = np.tile(np.arange(30.0), (100, 1))
    for row in run("erase(share=0.5, p=1)", ramp):
        (erased,) = np.nonzero(row != ramp[0])
        assert 1 <= len(erased) <= 10 and np.ptp(erased) == len(erased) - 1 and erased[-1] < 20
        assert (row[erased] == erased[0] - 1).all()


@pytest.mark.parametrize("length", [36, 37])
def test_frequency_mask_zeroes_a_share_of_the_bins(length):
    z = walks(200, length)
    before, after = np.fft.rfft(z), np.fft.rfft(run("freq_mask(0.3, spared=0, p=1)", z))
    zeroed = np.abs(after) < 1e-9
    assert zeroed.mean() == pytest.approx(0.3, abs=0.03)
    np.testing.assert_allclose(after[~zeroed], before[~zeroed], atol=1e-9)


@pytest.mark.parametrize(("name", "spared"), [("freq_mask", 6), ("freq_mix", 3)])
def test_fraug_spares_the_level_and_the_bins_that_its_authors_code_does(name, spared):
    z = walks(50) + 100
    before, after = np.fft.rfft(z), np.fft.rfft(run(f"{name}(1.0, p=1)", z))
    np.testing.assert_array_equal(np.isclose(after, before), np.argsort(-abs(before)) < spared)
    centred = z - z.mean(axis=1, keepdims=True) + 1e-3 * np.arange(50)[:, None]
    np.testing.assert_allclose(run(name, centred).mean(axis=1), centred.mean(axis=1), atol=1e-9)


@pytest.mark.parametrize("shape", [(32, 18), (64, 9), (200, 3)])
def test_foma_keeps_the_regression_estimate_rounded_up_and_under_the_columns(shape):
    z = np.random.default_rng(1).normal(size=shape)
    nearest = np.sort(spatial.distance_matrix(z, z))
    ratios = np.sort(nearest[:, 2] / nearest[:, 1])[: int(0.9 * len(z))]
    below = np.arange(1, len(ratios) + 1) / len(z)
    [slope] = np.linalg.lstsq(np.log(ratios)[:, None], -np.log(1 - below))[0]
    kept = np.isclose(spectrum(run("cz(alpha=9, rank=intrinsic)", z)), spectrum(z)).sum()
    assert kept == min(np.ceil(slope), shape[1] - 1)


@pytest.mark.parametrize("text", ["mixup", "freq_mix", "auto", "cz", "cmixup(p=0.1)"])
def test_a_row_with_nan_is_named_and_not_spread(text):
    z = walks()
    z[5, 3] = np.nan
    with pytest.raises(ValueError, match="Row 5 of x or y holds NaN"):
        run(text, z)
    assert np.isnan(run("noise(p=0.5) + level", z)).sum() == 1


def test_a_series_is_not_a_batch():
    for arguments in ([seasonal()], [seasonal(), seasonal()]):
        with pytest.raises(ValueError, match="two torch tensors, x and y, got TimeSeries"):
            parse("cz")(*arguments)


def test_frequency_mix_takes_bins_from_the_partner():
    z = walks(2, 401)
    before, after = np.fft.rfft(z), np.fft.rfft(run("freq_mix(0.3, p=1)", z))
    taken = np.isclose(after, before[::-1])
    assert taken.mean() == pytest.approx(0.3, abs=0.06) and np.isclose(after, before)[~taken].all()


def test_dominant_shuffle_permutes_the_strongest_bins_but_the_level():
    z = 100 + walks()
    moved = np.fft.rfft(run("dominant_shuffle(p=1)", z))
    for before, after in zip(np.fft.rfft(z), moved, strict=True):
        strongest = 1 + np.argsort(np.abs(before[1:]))[-4:]
        assert set(np.nonzero(~np.isclose(before, after))[0]) <= set(strongest)
        np.testing.assert_allclose(np.sort(after[strongest]), np.sort(before[strongest]))


def test_patch_shuffle_swaps_the_two_calmest_patches_and_keeps_the_tail():
    z = 5 + walks(40, 33)  # Four patches of 16 with stride 5, and a tail of two steps.
    swaps = 0
    for row, moved in zip(z, run("tps(p=1)", z), strict=True):
        patches = [row[start : start + 16] for start in range(0, 16, 5)]
        first, second = np.argsort([patch.var() for patch in patches])[:2]
        patches[first], patches[second] = patches[second], patches[first]
        layers = np.full((4, 31), np.nan)
        for index, patch in enumerate(patches):
            layers[index, 5 * index : 5 * index + 16] = patch
        swapped = np.allclose(moved, np.r_[np.nanmean(layers, axis=0), row[31:]])
        assert swapped or np.allclose(moved, row)
        swaps += swapped
    assert 10 < swaps < 30


def test_speed_resamples_about_the_last_input():
    moved = run("speed(0.5, p=1)", np.tile(np.arange(30.0), (200, 1)))
    speeds = np.diff(moved)
    assert (moved[:, 19] == 19).all() and np.ptp(speeds, axis=1).max() < 1e-9
    assert stats.kstest(speeds[:, 0], stats.uniform(0.5, 0.5).cdf).pvalue > 0.01


def test_smooth_moves_toward_the_moving_average():
    z = walks()
    average = np.array([np.convolve(np.pad(row, 1, "edge"), [1 / 3] * 3, "valid") for row in z])
    share = (run("smooth(p=1)", z) - z) / (average - z)
    assert np.ptp(share, axis=1).max() < 1e-6 and 0 <= share.min() < share.max() <= 1


def test_one_of_gives_each_window_exactly_one_part():
    z = walks(600, 9)
    change = run("one_of(level, flip(p=1), none)", z) - z
    untouched, shifted = ~change.any(axis=1), np.ptp(change, axis=1) < 1e-9
    assert [untouched.mean(), shifted.mean()] == pytest.approx([1 / 3, 2 / 3], abs=0.06)
    flipped = 2 * (z[:, :6].mean(1, keepdims=True) - z)
    np.testing.assert_allclose(change[~shifted], flipped[~shifted], atol=1e-9)


@pytest.mark.parametrize(
    "text",
    ["freq_mask(p=1)", "dominant_shuffle(p=1)", "speed(p=1)", "smooth(p=1)", "trend", "walk"],
)
def test_a_gap_is_not_read_as_a_jump(text):
    """On a straight line, a window with a gap comes out as the full window does."""
    line = torch.arange(25.0).expand(6, 25)[..., None]
    seen = [*range(12), *range(19, 25)]
    full, _ = parse(text).apply(Window(line, 12, 12), torch.Generator().manual_seed(0))
    gapped, _ = parse(text).apply(
        Window(line[:, seen], 12, 12, gap=7), torch.Generator().manual_seed(0)
    )
    torch.testing.assert_close(gapped.target, full.target[:, seen], atol=1e-4, rtol=0)


def test_tensors_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match="one row for each"):
        parse("cz")(torch.rand(4, 3), torch.rand(5))
    with pytest.raises(ValueError, match=r"y\.float\(\)"):
        parse("mixup")(torch.rand(4, 3), torch.arange(4))
    with pytest.raises(ValueError, match="same channels"):
        parse("freq_mask")(torch.rand(4, 8, 3), torch.rand(4, 2, 1))
    classes = torch.arange(4)
    assert parse("gaussian")(torch.rand(4, 3, 8, 8), classes)[1] is classes


def test_cmixup_finds_close_partners_all_through_a_large_batch():
    y = torch.rand(700, 1, generator=torch.Generator().manual_seed(0))
    x, mixed = parse("cmixup(alpha=50, bandwidth=0.01)")(torch.eye(700), y, torch.Generator())
    assert ((x > 0.01).sum(dim=1) == 2).all() and (mixed - y).abs().max() < 0.05


@pytest.mark.parametrize("length", [16, 37])
def test_the_wavelet_methods_are_pywavelets_edits(length):
    values = torch.randn(
        2, length, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    )
    coarse, *details = pywt.wavedec(values.numpy(), "db2", level=2, axis=1)
    for text, kept in (
        ("wave_mask", [0 * d for d in details]),
        ("wave_mix", [d[::-1] for d in details]),
    ):
        made = torch.cat(parse(f"{text}(rate=1, p=1)")(values[:, :-4], values[:, -4:]), dim=1)
        expected = pywt.waverec([coarse, *kept], "db2", axis=1)[:, :length]
        np.testing.assert_allclose(made, expected, atol=1e-9)
