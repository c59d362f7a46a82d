"""Trains on a whole table, and forecasts each of its series."""

from typing import Any

import click
import numpy as np
import pandas as pd
from darts.utils.utils import generate_index
from numpy.typing import NDArray

from darts_cz.cli.job import Job
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.darts_adapter.spec import ModelSpec
from darts_cz.evaluation.data import Data
from darts_cz.evaluation.scaling import Scaling

SAMPLES = 1000


def forecast_table(job: Job, augment: str, seed: int) -> pd.DataFrame:
    """Return one row for each series and step, in the table's own names, dates and units."""
    wanted = _to_forecast(job)
    model = ModelSpec.of(job.model(job.data)).build(augment, seed)
    lengths = [len(series) for series in job.data.series]
    trained = [index for index, n in enumerate(lengths) if n >= model.min_train_series_length]
    data = _padded(job, model.input_chunk_length)
    with quiet():
        known = data.head([len(series) for series in data.series])
        scaling = Scaling.fit(known, scaler=True, bounded=False, dtype=np.float32)
        scaled = scaling.apply(data)
        train = scaled.take(trained)
        model.fit(train.series, **train.covariates)
        times, forecasts = _predict(model, scaled.take(wanted), job.horizon, seed)
    click.echo(f"Augmented with: {model.chosen_augment}", err=True)
    restored = list(map(scaling.restore, forecasts, wanted))
    data, flat = data.take(wanted), []
    for forecast, name, series in zip(restored, data.names, data.series, strict=True):
        # A constant has no range to scale by, so the model's error would be in arbitrary units.
        if (constant := np.ptp(series.values(), axis=0) == 0).any():
            forecast[:, constant] = series.values()[0, constant, None]
            flat.append(name)
    values = np.concatenate(restored)
    _note("Constant so far, and so forecast with no spread", flat)
    ends = pd.Series([series.end_time() for series in data.series], data.names)
    _note("Forecast from their own, earlier end", list(ends.index[ends < ends.max()]))
    if not np.isfinite(values).all():
        raise ValueError("Training diverged. Try another --seed, --model or --augment.")

    layout = job.table.layout
    ids = np.repeat(np.array(list(job.table.frames), dtype=object)[wanted], job.horizon, axis=0)
    columns: dict[str, Any] = dict(zip(layout.ids, ids.T, strict=True))
    columns[layout.time or "step"] = job.table.stamps(times)
    quantiles = getattr(model.likelihood, "quantiles", [0.5])
    for index, target in enumerate(layout.targets):
        columns[target] = values[:, index, quantiles.index(0.5)]
        for quantile in job.flags["quantiles"]:
            columns[f"{target}_q{quantile:g}"] = values[:, index, quantiles.index(quantile)]
    return pd.DataFrame(columns)


def _predict(model: Any, data: Data, horizon: int, seed: int) -> tuple[pd.Index, list[NDArray]]:
    """Return all forecast times, and each series' `(horizon, targets, quantiles)` values."""
    # A recurrent model has quantiles for one step only, so further ones come from samples.
    sampled = model.likelihood is not None and horizon > model.output_chunk_length
    forecasts = model.predict(
        horizon,
        data.series,
        **data.covariates,
        num_samples=SAMPLES if sampled else 1,
        predict_likelihood_parameters=model.likelihood is not None and not sampled,
        batch_size=SAMPLES,
        random_state=seed,
    )
    times = forecasts[0].time_index.append([forecast.time_index for forecast in forecasts[1:]])
    if sampled:
        forecasts = [forecast.quantile(model.likelihood.quantiles) for forecast in forecasts]
    shape = horizon, data.series[0].width, -1
    # Sorted, since separately fitted quantiles can cross.
    return times, [np.sort(forecast.values().reshape(shape)) for forecast in forecasts]


def _padded(job: Job, length: int) -> Data:
    """Repeat the first row of each series that is shorter than the model's input."""
    frames, padded = dict(job.table.frames), []
    for (ids, frame), name, series in zip(
        job.table.frames.items(), job.data.names, job.data.series, strict=True
    ):
        if (missing := length - len(series)) > 0:
            earlier = generate_index(end=frame.index[0], length=missing + 1, freq=series.freq)
            index = generate_index(earlier[0], length=missing + len(frame), freq=series.freq)
            frames[ids] = frame.iloc[np.maximum(np.arange(-missing, len(frame)), 0)].set_axis(index)
            padded.append(name)
    if not padded:
        return job.data
    _note(f"Padded to {length} steps with their first value", padded)
    return job.data_from(frames)


def _to_forecast(job: Job) -> list[int]:
    """Every series, but for discontinued ones, which have no future covariates where others do."""
    data = job.data
    if data.future_covariates is None:
        return list(range(len(data.series)))
    ahead = np.subtract(list(map(len, data.future_covariates)), list(map(len, data.series)))
    for name, series, steps in zip(data.names, data.series, ahead, strict=True):
        if 0 < steps < job.horizon or not ahead.any():
            last = job.table.stamps(series.time_index[-1:]).astype(str)[0]
            raise ValueError(
                f"The future covariates of {name} are known for {steps} steps after {last}, and "
                f"--horizon is {job.horizon}. Add rows with a blank target and their values, or "
                "name them with --past-covariate."
            )
    left_out = [name for name, steps in zip(data.names, ahead, strict=True) if not steps]
    _note("Not forecast, as they have no future covariates", left_out)
    return np.flatnonzero(ahead).tolist()


def _note(what: str, names: list[str]) -> None:
    if names:
        click.echo(f"{what}: {', '.join(names)}.", err=True)
