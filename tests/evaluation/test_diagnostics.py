import numpy as np
import pytest
from darts.metrics import mse
from support import drop_in, plain, seasonal, weights

import darts_cz

SERIES = seasonal(47, noise=0.5)  # One batch of 32 windows.


def test_the_sweep_is_the_models_error_on_windows_scaled_by_a_direct_svd():
    model = plain().fit(SERIES)
    before = weights(model)
    sweep = darts_cz.lambda_sweep({"plain": model, "cz": drop_in(augment="cz").fit(SERIES)}, SERIES)
    windows = np.lib.stride_tricks.sliding_window_view(SERIES.values()[:, 0], 16)
    u, s, vt = np.linalg.svd(windows, full_matrices=False)
    for lam in (0.0, 0.5, 1.0):
        scaled = (u * s * np.where(s.cumsum() / s.sum() > 0.9, lam, 1)) @ vt
        rows = [SERIES[:16].with_values(row[:, None].astype(np.float32)) for row in scaled]
        expected = np.mean(mse(rows, model.predict(4, [row[:12] for row in rows])))
        assert sweep.table()["plain"][lam] == pytest.approx(expected, rel=1e-4)
    assert [line.get_label() for line in sweep.plot().axes[0].lines] == ["plain", "cz"]
    assert weights(model).equal(before)


def test_the_sweep_takes_encoders_and_refuses_an_unfitted_model():
    model = plain("TFTModel", add_encoders={"cyclic": {"future": ["dayofweek"]}}).fit(SERIES)
    assert darts_cz.lambda_sweep(model, SERIES, lams=[0, 1]).table().TFTModel.nunique() == 2
    with pytest.raises(ValueError, match="fitted"):
        darts_cz.lambda_sweep(plain(), SERIES)


def test_the_preview_shows_real_windows_in_their_units_and_the_cut():
    series = SERIES * 100 + 5
    window, _, spectrum = darts_cz.preview(series, "cz(alpha=9, rho=0.7)", 12, 4).axes
    real, moved = (np.asarray(line.get_ydata()) for line in window.lines[:2])
    windows = np.lib.stride_tricks.sliding_window_view(series.values()[:, 0], 16)
    assert np.abs(windows - real).max(1).min() < 1e-3 and np.abs(moved - real).max() > 1
    values = np.linalg.svd((windows - 5) / 100, compute_uv=False)
    np.testing.assert_allclose(spectrum.lines[0].get_ydata(), values, rtol=1e-4)
    assert spectrum.lines[-1].get_xdata()[0] == (values.cumsum() <= 0.7 * values.sum()).sum() + 0.5


def test_the_preview_names_what_it_cannot_show():
    with pytest.raises(ValueError, match="inside a model"):
        darts_cz.preview(SERIES, "cz(where=latent)")
    with pytest.raises(ValueError, match="36 steps"):
        darts_cz.preview(SERIES[:20])
