import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from business import stores
from distributed import Client, LocalCluster, as_completed, futures_of

from darts_cz import Forecaster
from darts_cz.forecasting import partitions

TABLE = stores(12, days=100, ahead=3)
COLUMNS = {"target": "sales", "id": "store", "future_covariates": "promo"}


def assert_forecasts_every_store(forecast):
    both = forecast.astype({"store": str}).merge(TABLE[TABLE.sales.isna()], on=["store", "date"])
    assert len(forecast) == len(both) == 36
    np.testing.assert_allclose(both.sales_x, both["mean"], rtol=0.08)


@pytest.fixture(autouse=True)
def a_small_sample(monkeypatch):
    monkeypatch.setattr(partitions, "SAMPLED_ROWS", 400)


def test_a_folder_whose_files_split_the_series_by_date():
    TABLE.assign(month=TABLE.date.dt.month).to_parquet("folder", partition_cols=["month"])
    forecaster = Forecaster(3, **COLUMNS).fit("folder")
    assert "a sample of 4 series" in " ".join(forecaster.notes)
    assert_forecasts_every_store(forecaster.predict().compute())
    assert len(forecaster.totals().compute()) == 12
    with pytest.raises(ValueError, match="one table"):
        forecaster.totals("region")
    forecaster.save("saved.zip")
    with pytest.raises(ValueError, match="only a sample"):
        Forecaster.load("saved.zip").predict()


def test_a_worker_that_is_killed_midway_loses_nothing():
    table = dd.from_pandas(TABLE, chunksize=200)
    forecaster = Forecaster(3, **COLUMNS).fit(table)
    expected = forecaster.predict().compute()
    options = {"threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        forecast = forecaster.predict().persist()
        first = next(as_completed(futures_of(forecast)))
        [address] = client.who_has([first])[first.key]
        [nanny] = (
            worker for worker in cluster.workers.values() if worker.worker_address == address
        )
        client.sync(nanny.process.process.kill)
        pd.testing.assert_frame_equal(forecast.compute(), expected)
    assert_forecasts_every_store(expected)
