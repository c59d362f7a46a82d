import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(monkeypatch, capsys):
    def run_example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        lines = capsys.readouterr().out.splitlines()
        return [[float(number) for number in re.findall(r"\d+\.\d+", line)] for line in lines]

    return run_example


def test_quickstart(run):
    errors = [line[0] for line in run("quickstart.py")]
    assert len(set(errors)) == 3 and max(errors) < 10


def test_digits(run):
    accuracies = [line[0] for line in run("digits.py", "--seeds", "1", "--epochs", "10")]
    assert len(accuracies) == 3 and min(accuracies) > 70


def test_noise_raises_the_small_singular_value_that_comfort_zone_lowers(run):
    noise, _, comfort_zone = (line[-2:] for line in run("point_cloud.py"))
    assert noise[1] > 1.2 and comfort_zone[1] < 0.6 and comfort_zone[0] == 1
    assert Path("point_cloud.png").exists()
