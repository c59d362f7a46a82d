"""Kills, Ctrl-C, and disks that take nothing."""

import errno
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import psutil
import pytest
import torch
from click.testing import CliRunner
from support import drop_in, recording_fits, seasonal, weights

import darts_cz
from darts_cz.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and signals groups")
FORECAST = ["forecast", "in.csv", "--horizon", "3", "--epochs", "1", "--output", "out.csv"]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def killed(work, progress, delay):
    """Run `work` in a process, and kill it `delay` seconds after it has made some progress."""
    before = progress()
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    wait_for(lambda: progress() > before or not process.is_alive())
    time.sleep(delay)
    process.kill()
    process.join()
    return process.exitcode == -signal.SIGKILL


def compare(**options):
    return darts_cz.compare(drop_in(n_epochs=5), seasonal(), ["auto", "cz"], 6, **options).scores()


def tune(**options):
    return darts_cz.tune(drop_in(n_epochs=5), seasonal(), 10, seeds=2, **options).table()


@pytest.mark.parametrize("search", [compare, tune])
def test_after_kills_at_random_moments_a_rerun_gives_the_uninterrupted_result(search):
    options, moments = {"n_jobs": 1, "verbose": False}, random.Random(0)
    whole = search(**options)
    kills = [
        killed(
            lambda: search(cache="cache", **options),
            lambda: len(list(Path("cache").glob("*.npz"))),
            moments.uniform(0, 0.08),
        )
        for _ in range(4)
    ]
    assert kills[0]
    pd.testing.assert_frame_equal(search(cache="cache", **options), whole, check_exact=True)


@pytest.mark.parametrize("delay", [0.0, 0.03, 0.11])
def test_a_killed_fit_resumes_from_its_checkpoint_with_the_same_augmenter(tmp_path, delay):
    def fit(model):
        return model.fit(seasonal(), dataloader_kwargs={"shuffle": False})

    settings = {"augment": "auto + cz", "n_epochs": 60}
    saving = {"save_checkpoints": True, "model_name": "m", "work_dir": str(tmp_path)}
    whole = fit(drop_in(**settings))
    assert killed(
        lambda: fit(drop_in(**settings, **saving)),
        lambda: any(tmp_path.glob("m/checkpoints/last-*.ckpt")),
        delay,
    )
    resumed = darts_cz.NBEATSModel.load_from_checkpoint("m", str(tmp_path), best=False)
    assert resumed.augment == whole.augment and resumed.chosen_augment == whole.chosen_augment
    assert torch.equal(weights(fit(resumed)), weights(whole))


def test_ctrl_c_leaves_no_worker_behind():
    flags = ["--jobs", "2", "--seeds", "500", "--epochs", "2", "--cache", "cache"]
    command = [sys.executable, "-c", "from darts_cz.cli import main; main()", "compare", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_for(lambda: any(Path("cache").glob("*.npz")))
        workers = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        # Every worker holds this pipe open, so it ends only when the last one has.
        message = process.communicate(timeout=60)[1].decode()
    assert len(workers) >= 2 and process.returncode == 1 and "Aborted" in message


@pytest.fixture
def files():
    seasonal().to_dataframe().set_axis(["sales"], axis=1).rename_axis("date").to_csv("in.csv")
    Path("out.csv").write_text("earlier")
    yield
    assert sorted(map(str, Path().iterdir())) == ["in.csv", "out.csv"]
    assert Path("out.csv").read_text() == "earlier"


def test_a_full_disk_keeps_the_earlier_file_and_prints_the_forecast(files):
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch.object(Path, "write_bytes", side_effect=full):
        result = CliRunner().invoke(main, FORECAST)
    assert result.exit_code == 1 and "No space left on device: 'out.csv'" in result.stderr
    assert len(result.stdout.splitlines()) == 4


def test_a_read_only_folder_is_refused_before_training(files):
    # Patched, since the superuser can write anywhere.
    with (
        mock.patch("os.access", lambda path, _: not Path(path).is_dir()),
        recording_fits() as batches,
    ):
        result = CliRunner().invoke(main, FORECAST)
    assert result.exit_code == 2 and "is read-only" in result.stderr and not batches


def test_a_read_only_cache_is_refused_before_training():
    denied = PermissionError(errno.EACCES, "Permission denied")
    with (
        mock.patch("tempfile.TemporaryFile", side_effect=denied),
        recording_fits() as batches,
        pytest.raises(OSError, match="Cannot write to the cache folder cache: Permission denied"),
    ):
        tune(cache="cache", n_jobs=1)
    assert not batches
