"""Time an augmented fit over plain Darts' on large inputs. Run it on an idle machine."""

import argparse
from functools import partial
from typing import Any

import darts.models
import numpy as np
from darts import TimeSeries
from speed import SILENT, fastest

import darts_cz
from darts_cz.evaluation.runner import quiet

# The model; the number of series, their length and channels; the input, horizon and batch.
CASES = {
    "10,000 series": ("NHiTSModel", (10_000, 38, 1), (24, 12, 256)),
    "321 channels": ("TSMixerModel", (1, 700, 321), (96, 24, 32)),
    "horizon 720": ("NHiTSModel", (1, 2500, 1), (720, 720, 32)),
    "batch 4,096": ("TiDEModel", (1, 40_000, 1), (96, 24, 4096)),
    "321 channels, linear": ("DLinearModel", (1, 700, 321), (96, 24, 32)),
}


def fit(source: Any, case: str, series: list[TimeSeries], **options: Any) -> None:
    name, _, (length, horizon, batch) = CASES[case]
    if name == "DLinearModel":
        options["shared_weights"] = True
    model = getattr(source, name)
    options |= {"batch_size": batch, "n_epochs": 2, "pl_trainer_kwargs": SILENT}
    model(length, horizon, **options).fit(series)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("augment", nargs="*", default=["cz", "auto"])
    augment = parser.parse_args().augment
    for case, (name, shape, _) in CASES.items():
        values = np.random.default_rng(0).normal(size=shape).cumsum(axis=1).astype(np.float32)
        series = [TimeSeries.from_values(one) for one in values]
        runs = {"plain": partial(fit, darts.models, case, series)}
        runs |= {text: partial(fit, darts_cz, case, series, augment=text) for text in augment}
        with quiet():
            seconds = fastest(runs, rounds=2)
        ratios = "; ".join(f"{text} {seconds[text] / seconds['plain']:.2f}" for text in augment)
        print(f"{case}, {name}, time over plain Darts' {seconds['plain']:.1f} s: {ratios}")


if __name__ == "__main__":
    main()
