"""Train N-BEATS with and without augmentation, and backtest each as a Darts user would."""

import numpy as np
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from darts.metrics import rmse
from statsmodels.datasets import elec_equip

from darts_cz import NBEATSModel  # was: from darts.models import NBEATSModel

series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS").astype(np.float32)
train, test = series.split_before(0.8)
scaler = Scaler().fit(train)

for augment in (None, "cz", "auto"):
    model = NBEATSModel(
        24, 12, num_stacks=3, num_layers=2, layer_widths=64, random_state=0, augment=augment
    )
    model.fit(scaler.transform(train), verbose=False)
    error = model.backtest(
        series,
        start=test.start_time(),
        forecast_horizon=12,
        retrain=False,
        metric=rmse,
        data_transformers={"series": scaler},
    )
    print(f"RMSE {error:.2f} with {model.chosen_augment}")
