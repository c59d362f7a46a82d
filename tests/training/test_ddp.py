import subprocess
import sys
from pathlib import Path

import numpy as np


def test_two_spawned_processes_draw_different_numbers_and_forecasts_come_back():
    script = Path(__file__).with_name("ddp_script.py")
    subprocess.run([sys.executable, script, "ddp_spawn"], check=True, timeout=300)
    draws = np.concatenate([np.loadtxt(f"rank{rank}.txt") for rank in (0, 1)])
    assert len(set(draws[:, 0])) == len(draws) == 4
    assert draws[:, 1].sum() == 2 * 64  # The ranks share each epoch's windows out.
    forecast, loaded = np.load("forecasts.npy")
    np.testing.assert_allclose(forecast, loaded, atol=1e-6)
