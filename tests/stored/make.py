"""Save a model of each kind, with its forecast, into a folder named after this version.

Darts stores the working folder in its files, so run this from the root folder.
"""

import runpy
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from darts_cz import AnalogModel, DLinearModel, Forecaster, LinearRegressionModel

support = runpy.run_path(str(Path(__file__).parents[1] / "support.py"))
series, folder = support["seasonal"](), Path(version("darts-cz"))
folder.mkdir()

network = DLinearModel(
    12,
    4,
    augment="auto",
    n_epochs=2,
    random_state=0,
    model_name="checkpointed",
    work_dir=str(folder),
    save_checkpoints=True,
    pl_trainer_kwargs={"accelerator": "cpu", "enable_progress_bar": False},
).fit(series)
regression = LinearRegressionModel(12, output_chunk_length=4, augment="auto").fit(series)
analog = AnalogModel(4, holidays="DE", random_state=0).fit(series)
files = {"network.pt": network, "regression.pkl": regression, "analog.pkl": analog}
for file, model in files.items():
    model.save(str(folder / file))
    np.savetxt((folder / file).with_suffix(".txt"), model.predict(4).values())

rng, dates = np.random.default_rng(0), pd.date_range("2023-11-01", periods=64)
table = pd.DataFrame({"shop": np.repeat(["north", "south"], 64), "date": np.tile(dates, 2)})
table["promotion"] = rng.integers(2, size=128)
table["sales"] = 50 + 9 * table.promotion + 4 * table.date.dt.dayofweek + rng.normal(size=128)
table.loc[table.date > dates[59], "sales"] = np.nan
common = {"horizon": 4, "quantiles": [0.1, 0.9], "input_length": 7, "epochs": 2, "id": "shop"}
with_covariates = {"model": "dlinear", "future_covariates": "promotion", "holidays": "DE"}
for name, data, settings in (
    ("ensemble", table.dropna().drop(columns="promotion"), {}),
    ("covariates", table, with_covariates),
):
    forecaster = Forecaster(**common, **settings).fit(data)
    forecaster.save(folder / f"{name}.zip")
    forecaster.predict().to_csv(folder / f"{name}.csv", index=False)

shutil.move(folder, Path(__file__).parent)
