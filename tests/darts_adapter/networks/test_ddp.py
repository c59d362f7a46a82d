import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("strategy", ["ddp_spawn", "ddp"])
def test_two_processes_draw_different_numbers_and_forecasts_come_back(strategy):
    script = Path(__file__).with_name("ddp_script.py")
    # Reading the output to its end waits for every rank.
    subprocess.run([sys.executable, script, strategy], check=True, stdout=subprocess.PIPE)
    draws = np.concatenate([np.loadtxt(f"rank{rank}.txt") for rank in (0, 1)])
    assert len(set(draws[:, 0])) == len(draws) == 4
    assert draws[:, 1].sum() == 2 * 64  # The ranks share each epoch's windows out.
    ranks = [np.load(path) for path in Path().glob("forecasts*.npy")]
    assert len(ranks) == (2 if strategy == "ddp" else 1)
    for fitted, loaded in ranks:
        assert len(fitted) == 3
        np.testing.assert_allclose([fitted, loaded], [ranks[0][0]] * 2, atol=1e-6)
