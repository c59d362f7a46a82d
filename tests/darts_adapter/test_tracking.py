"""Darts' MLflow support. It patches Darts for good, so it runs in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import json, mlflow
from darts import metrics
from support import drop_in, plain, seasonal
import darts_cz
from darts.utils import mlflow as flavour

mlflow.set_tracking_uri("sqlite:///runs.db")
flavour.autolog()
with mlflow.start_run() as run:
    for model in (plain(), plain("RNNModel")):
        darts_cz.compare(model, seasonal(), "cz", 1, metric=metrics.smape, n_jobs=1, verbose=False)
    after_compare = mlflow.get_run(run.info.run_id).data.to_dictionary()
    model = drop_in(augment="cz").fit(seasonal())
    after_fit = mlflow.get_run(run.info.run_id).data.to_dictionary()
flavour.save_model(model, "ours")
flavour.save_model(plain().fit(seasonal()), "theirs")
json.dump([after_compare, after_fit], open("runs.json", "w"))
"""


def test_compare_logs_nothing_and_a_logged_drop_in_requires_this_package():
    prologue = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})"
    subprocess.run([sys.executable, "-c", prologue + SCRIPT], check=True)
    after_compare, after_fit = json.loads(Path("runs.json").read_text())
    assert not after_compare["params"] and not after_compare["metrics"]
    assert after_fit["params"]["augment"] == "cz"
    assert "darts-cz==" in Path("ours/requirements.txt").read_text()
    assert "darts-cz" not in Path("theirs/requirements.txt").read_text()
