"""Tables beyond one machine: a Dask DataFrame, or a folder of partitioned Parquet."""

import io
import os
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from darts_cz.evaluation.runner import ONE_FIT_AT_A_TIME
from darts_cz.forecasting.inputs import table_of
from darts_cz.tables import Layout

# Training reads about so many rows, which is more than any member draws on.
SAMPLED_ROWS = 500_000
Work = Callable[[Any, pd.DataFrame], pd.DataFrame]
"""Takes a forecaster and one partition."""


def is_partitioned(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        return Path(data).is_dir()
    return type(data).__module__.startswith("dask")


def as_partitions(data: Any) -> Any:
    try:
        import dask.dataframe
    except ImportError as error:
        raise ImportError("A folder of Parquet needs Dask: install darts-cz[dask].") from error
    return dask.dataframe.read_parquet(data) if isinstance(data, str | os.PathLike) else data


def id_columns(partitions: Any, layout: Layout) -> tuple[str, ...]:
    ids = layout.ids or table_of(partitions.partitions[0].compute(), layout).layout.ids
    if not ids or not set(ids) <= set(partitions.columns):
        raise ValueError(
            f"Name the columns that tell the series apart with {layout.option('ids')}."
        )
    return ids


def sample_of(partitions: Any, ids: tuple[str, ...]) -> pd.DataFrame:
    """Whole series, chosen by a hash of their ids, so that the partitioning plays no part."""
    lengths = partitions.groupby(list(ids), observed=True).size().compute()
    hashes = _hashes(lengths.index.to_frame(), ids)
    order = np.argsort(hashes)
    last = order[min(len(order) - 1, lengths.to_numpy()[order].cumsum().searchsorted(SAMPLED_ROWS))]
    rows = partitions.map_partitions(
        _rows_up_to, ids, hashes[last], meta=partitions._meta
    ).compute()
    return rows.sort_values(list(ids), kind="stable", ignore_index=True)


def map_partitions(work: Work, forecaster: Any, partitions: Any, meta: pd.DataFrame) -> Any:
    """Each worker gets the forecaster's file. Rows move only if a series lies in two partitions."""
    from dask import delayed

    ids = list(forecaster._state[0].layout.ids)
    present = partitions[ids].map_partitions(pd.DataFrame.drop_duplicates).compute()
    if present.duplicated().any():
        partitions = partitions.shuffle(on=ids)
    with tempfile.TemporaryDirectory() as folder:
        forecaster.save(Path(folder, "forecaster.zip"))
        saved = delayed(Path(folder, "forecaster.zip").read_bytes())
    return partitions.map_partitions(_run, work, type(forecaster), saved, meta, meta=meta)


def _hashes(rows: pd.DataFrame, ids: tuple[str, ...]) -> np.ndarray:
    return pd.util.hash_pandas_object(rows[list(ids)].astype(str), index=False).to_numpy()


def _rows_up_to(rows: pd.DataFrame, ids: tuple[str, ...], largest_hash: int) -> pd.DataFrame:
    return rows[_hashes(rows, ids) <= largest_hash]


def _run(rows: pd.DataFrame, work: Work, kind: type, saved: bytes, meta: pd.DataFrame) -> Any:
    if rows.empty:
        return meta
    with ONE_FIT_AT_A_TIME:
        result = work(_loaded(kind, saved), rows.reset_index(drop=True))
    # A holiday that lies in no horizon of this partition has no part in it.
    return result.reindex(columns=meta.columns, fill_value=0.0).astype(meta.dtypes)


@lru_cache(maxsize=1)
def _loaded(kind: Any, saved: bytes) -> Any:
    return kind.load(io.BytesIO(saved))
