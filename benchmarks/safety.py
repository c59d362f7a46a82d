"""Measure `auto` on generated data whose structure an augmenter could break.

Each cell is the test RMSE with `auto` over that with none, for the component that fares worst.
Each of `--forms` draws other lengths, noise and lags. Settings were chosen on forms 0 to 6.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from joblib import Parallel, delayed
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

import darts_cz
from darts_cz import Backtest
from darts_cz.darts_adapter.quiet import quiet
from darts_cz.evaluation.runner import on_one_thread

STEPS, BATCH = 800, 32
MODELS = ("linear", "lightgbm", "network")


@dataclass
class Case:
    """`options` go to `Backtest.of`, and `settings` to the model."""

    values: NDArray
    input_length: int = 12
    horizon: int = 3
    past: NDArray | None = None
    future: NDArray | None = None
    weights: NDArray | None = None
    freq: str = "D"
    reads_target: bool = True
    options: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def series(self, values: NDArray | None) -> TimeSeries | None:
        if values is None:
            return None
        dates = pd.date_range("2001-01-01", periods=len(values), freq=self.freq)
        return TimeSeries.from_times_and_values(dates, values)


def wander(rng: Generator, steps: int, memory: float) -> NDArray:
    """An autoregression with a variance of one."""
    return lfilter([math.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=steps))


def noise(rng: Generator, steps: int, size: float) -> NDArray:
    return rng.normal(size=steps) * size * rng.uniform(0.6, 1.6)


def promotion(rng: Generator, n: int) -> Case:
    flag = (rng.random(n) < 0.2) * 1.0
    return Case(50 + 40 * flag + noise(rng, n, 2), future=flag)


def promotion_spells(rng: Generator, n: int) -> Case:
    flag = (wander(rng, n, 0.9) > 0.5) * 1.0
    week = 1 + 0.2 * np.sin(2 * np.pi * np.arange(n) / 7)
    return Case(50 * week * (1 + flag) + noise(rng, n, 2), 14, future=flag)


def same_as_covariate(rng: Generator, n: int) -> Case:
    cause = wander(rng, n, 0.9)
    return Case(cause + noise(rng, n, 0.02), future=cause)


def covariate_alone(rng: Generator, n: int) -> Case:
    cause = wander(rng, n, 0.8)
    return Case(cause + noise(rng, n, 0.1), future=cause, reads_target=False)


def curved_effect(rng: Generator, n: int) -> Case:
    temperature = wander(rng, n, 0.85)
    return Case(np.abs(temperature) + noise(rng, n, 0.05), future=temperature)


def interaction(rng: Generator, n: int) -> Case:
    is_open, price = (rng.random(n) < 0.8) * 1.0, wander(rng, n, 0.7)
    sales = is_open * (10 - 2 * price + noise(rng, n, 0.3))
    return Case(sales, future=np.column_stack([is_open, price]))


def leading_covariate(rng: Generator, n: int) -> Case:
    lead = rng.integers(3, 8)
    cause = wander(rng, n + lead, 0.8)
    return Case(10 * cause[:n] + noise(rng, n, 1), past=cause[lead:])


def driven_component(rng: Generator, n: int) -> Case:
    lead = rng.integers(3, 6)
    cause = wander(rng, n + lead, 0.7)
    return Case(np.column_stack([cause[lead:], cause[:n] + noise(rng, n, 0.05)]))


def one_driven_of_ten(rng: Generator, n: int) -> Case:
    components = np.column_stack([wander(rng, n + 2, 0.6) for _ in range(10)])
    components[2:, 9] = components[:-2, 3] + noise(rng, n, 0.06)
    return Case(components[2:], 4, 1)


def day_ahead(rng: Generator, n: int) -> Case:
    days = n // 5 * 5 // 2
    hours = np.tile(np.sin(np.pi * np.arange(12) / 12), days)
    load = hours * np.repeat(3 + wander(rng, days, 0.9), 12) + noise(rng, 12 * days, 0.1)
    options = {"stride": 12, "split": 12 * int(0.8 * days), "fit_kwargs": {"stride": 12}}
    return Case(load, 6, 12, freq="2h", options=options)


def two_regimes(rng: Generator, n: int) -> NDArray:
    period = np.where(np.arange(n) < n // 2, 5, 9)
    return np.sin(2 * np.pi * np.arange(n) / period) + noise(rng, n, 0.1)


def latest_windows(rng: Generator, n: int) -> Case:
    return Case(two_regimes(rng, n), options={"fit_kwargs": {"max_samples_per_ts": n // 4}})


def slight_weights(rng: Generator, n: int) -> Case:
    return Case(two_regimes(rng, n), weights=np.where(np.arange(n) < n // 2 + 12, 1e-3, 1.0))


def month_encoder(rng: Generator, n: int) -> Case:
    months = np.arange(n // 2)
    pattern = 1 + 0.2 * rng.normal(size=12)[months % 12]
    values = (100 + 2 * months) * pattern * (1 + noise(rng, len(months), 0.02))
    encoders = {"add_encoders": {"cyclic": {"future": ["month"]}}}
    return Case(values, 12, 6, freq="MS", settings=encoders)


def weekday_encoder(rng: Generator, n: int) -> Case:
    values = 10 + 3 * np.sin(2 * np.pi * np.arange(n) / 7) + noise(rng, n, 0.2)
    return Case(values, 2, 3, settings={"add_encoders": {"cyclic": {"future": ["dayofweek"]}}})


KINDS: list[Callable[[Generator, int], Case]] = [
    *(promotion, promotion_spells, same_as_covariate, covariate_alone, curved_effect),
    *(interaction, leading_covariate, driven_component, one_driven_of_ten, day_ahead),
    *(latest_windows, slight_weights, month_encoder, weekday_encoder),
]


def model_for(case: Case, name: str) -> Any:
    reads_future = case.future is not None or "add_encoders" in case.settings
    if name == "network":
        trainer = {"max_steps": STEPS}
        settings = case.settings | {"n_epochs": STEPS, "pl_trainer_kwargs": trainer}
        if reads_future:
            return darts_cz.TiDEModel(case.input_length, case.horizon, hidden_size=32, **settings)
        sizes = {"num_stacks": 3, "num_layers": 2, "layer_widths": 64}
        return darts_cz.NBEATSModel(case.input_length, case.horizon, **sizes, **settings)
    settings = case.settings | {
        "lags": case.input_length if case.reads_target else None,
        "lags_past_covariates": None if case.past is None else case.input_length,
        "lags_future_covariates": list(range(case.horizon)) if reads_future else None,
        "output_chunk_length": case.horizon,
    }
    if name == "linear":
        return darts_cz.LinearRegressionModel(**settings)
    return darts_cz.LightGBMModel(**settings, verbose=-1, n_jobs=1)


def backtest_of(kind: Callable[[Generator, int], Case], name: str, form: int) -> Backtest:
    rng = np.random.default_rng([form, KINDS.index(kind)])
    case = kind(rng, int(rng.integers(250, 700)))
    return Backtest.of(
        model_for(case, name),
        case.series(case.values),
        past_covariates=case.series(case.past),
        future_covariates=case.series(case.future),
        sample_weight=case.series(case.weights),
        **case.options,
    )


def cell(kind: Callable[[Generator, int], Case], name: str, form: int, seeds: int) -> dict:
    seeds = seeds if name == "network" else 1
    with quiet(), on_one_thread():
        backtest = backtest_of(kind, name, form)
        fits = backtest.train([None, "auto"], seeds)
        errors = np.array([backtest.score(fit).losses.mean(axis=1) for fit in fits])
    ratio = (errors[seeds:].mean(axis=0) / errors[:seeds].mean(axis=0)).max()
    chosen = fits[-1].model.chosen_augment
    return {"kind": kind.__name__, "model": name, "form": form, "ratio": ratio, "chosen": chosen}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", type=int, nargs="+", default=[7, 8, 9, 10, 11])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    cells = Parallel(options.jobs)(
        delayed(cell)(kind, name, form, options.seeds)
        for kind, name, form in product(KINDS, MODELS, options.forms)
    )
    table = pd.DataFrame(cells)
    print(table.round(3).to_string(index=False))
    mean = np.exp(np.log(table.ratio).mean())
    print(f"{len(table)} cases: the worst is {table.ratio.max():.3f}, and the mean {mean:.3f}.")


if __name__ == "__main__":
    main()
