"""Workers and the cache."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import joblib
import pandas as pd
import pytest
import torch
from darts import metrics
from distributed import Client, LocalCluster
from support import plain, recording_fits, seasonal

import darts_cz
from darts_cz.evaluation.fingerprint import fingerprint

SCRIPT = """
import sys
from dataclasses import dataclass
import numpy as np, torch, darts_cz
from darts import TimeSeries

@dataclass(frozen=True)
class Mine(darts_cz.UniformNoise):
    def draw(self, window, generator):
        return super().draw(window, generator)

model = darts_cz.DLinearModel(12, 4, n_epochs=30, loss_fn=torch.nn.L1Loss())
series = TimeSeries.from_values(np.sin(np.arange(100)))
result = darts_cz.compare(model, series, [Mine()], 4, n_jobs=1, cache="cache", verbose=False)
result.scores().to_csv("resumed.csv")
result = darts_cz.compare(model, series, [Mine()], 4, n_jobs=1, verbose=False)
result.scores().to_csv("whole.csv")
"""


def scores(model=None, series=None, augment="cz + noise", n_jobs=1, **options):
    model, series = model or plain(), seasonal() if series is None else series
    result = darts_cz.compare(model, series, augment, 2, n_jobs=n_jobs, verbose=False, **options)
    assert not result.failures
    return result.scores()


def test_results_do_not_depend_on_the_workers():
    alone = scores()
    pd.testing.assert_frame_equal(scores(n_jobs=2), alone, check_exact=True)
    with joblib.parallel_config("threading"):
        pd.testing.assert_frame_equal(scores(n_jobs=2), alone, check_exact=True)


def test_a_dask_cluster_that_shares_no_disk(tmp_path):
    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    (tmp_path / "elsewhere").mkdir()
    with cluster, Client(cluster) as client, joblib.parallel_config("dask"):
        client.run(os.chdir, tmp_path / "elsewhere")
        with recording_fits() as batches:
            remote = scores(n_jobs=-1, cache="cache")
    assert not batches and not list((tmp_path / "elsewhere").iterdir())
    assert len(list(Path("cache").iterdir())) == 4
    pd.testing.assert_frame_equal(remote, scores(), check_exact=True)


def test_each_fit_has_one_thread_and_the_callers_setting_returns():
    class CountThreads(darts_cz.UniformNoise):
        def draw(self, window, generator):
            assert torch.get_num_threads() == 1
            return super().draw(window, generator)

    torch.set_num_threads(2)
    try:
        scores(augment=CountThreads())
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


def test_a_killed_run_resumes_to_the_uninterrupted_result():
    process = subprocess.Popen([sys.executable, "-c", SCRIPT])
    while len(list(Path("cache").glob("*.npz"))) < 2 and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGKILL)
    process.wait()
    kept = {path: path.stat().st_mtime_ns for path in Path("cache").glob("*.npz")}
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
    assert len(kept) >= 2 and len(list(Path("cache").glob("*.npz"))) == 8
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())
    assert Path("resumed.csv").read_text() == Path("whole.csv").read_text()


@pytest.mark.parametrize(
    ("change", "refits"),
    [
        ({}, 0),
        ({"model": plain(random_state=5, model_name="other")}, 0),
        ({"augment": "cz + noise(0.11)"}, 2),
        ({"model": plain(layer_widths=17)}, 4),
        ({"model": plain(loss_fn=torch.nn.L1Loss())}, 4),
        ({"series": seasonal().with_values(seasonal().values() + 1e-3)}, 4),
        ({"past_covariates": seasonal()}, 4),
        ({"sample_weight": "linear"}, 4),
        ({"metric": metrics.mae}, 4),
        ({"scaler": False}, 4),
        ({"split": 0.7}, 4),
        ({"horizon": 3}, 4),
    ],
)
def test_a_cached_fit_is_reused_only_if_nothing_changed(change, refits):
    scores(cache="cache")
    pd.testing.assert_frame_equal(scores(cache="cache", **change), scores(**change))
    assert len(list(Path("cache").iterdir())) == 4 + refits


def test_editing_a_users_own_code_changes_the_fingerprint():
    def defined(amount, constant=1):
        source = (
            f"import types\nK = types.SimpleNamespace(k={constant})\n"
            "class Mine(Augmenter):\n    def draw(self, window, generator):\n"
            f"        return lambda other: other.plus({amount} * K.k)"
        )
        exec(source, space := {"Augmenter": darts_cz.Augmenter, "__name__": "__main__"})
        return fingerprint(space["Mine"]())

    assert defined(1) == defined(1) and len({defined(1), defined(2), defined(1, 3)}) == 3


def test_a_truncated_cache_file_is_refitted():
    whole = scores(cache="cache")
    path = next(Path("cache").iterdir())
    path.write_bytes(path.read_bytes()[:200])
    with pytest.warns(UserWarning, match="damaged"):
        pd.testing.assert_frame_equal(scores(cache="cache"), whole)


def test_a_full_disk_loses_no_result_and_a_bad_folder_is_refused_first():
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch.object(Path, "write_bytes", side_effect=full), pytest.warns(match="No space"):
        pd.testing.assert_frame_equal(scores(cache="cache"), scores())
    Path("file").touch()
    with recording_fits() as batches, pytest.raises(OSError, match="cache folder"):
        scores(cache="file/cache")
    assert not batches
