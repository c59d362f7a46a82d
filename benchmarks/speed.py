"""Time the kernel, `fit` and `compare` beside what a Darts user would write. Run it on an idle
machine."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import darts.models
import numpy as np
import torch
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from darts.metrics import rmse
from scipy.stats import gmean
from statsmodels.datasets import elec_equip

import darts_cz
from darts_cz.evaluation.runner import quiet

SHAPES = [
    (32, 18),
    (32, 143),
    (32, 3024),
    (128, 192),
    (256, 36),
    (256, 3024),
    (1024, 72),
    (1024, 672),
]
SILENT = {"enable_progress_bar": False, "enable_model_summary": False}
SERIES = TimeSeries.from_values(elec_equip.load().data.to_numpy())


def fastest(runs: dict[str, Callable[[], object]], rounds: int, calls: int = 1) -> dict[str, float]:
    """Take turns, so that a slow spell of the machine hits all alike."""
    seconds = dict.fromkeys(runs, np.inf)
    for _ in range(rounds):
        for name, run in runs.items():
            started = time.perf_counter()
            for _ in range(calls):
                run()
            seconds[name] = min(seconds[name], (time.perf_counter() - started) / calls)
    return seconds


def thin_svd(library: Any, z: Any, lam: float, rho: float) -> Any:
    u, s, vt = library.linalg.svd(z, full_matrices=False)
    return (u * library.where(s.cumsum(0) / s.sum() > rho, s * lam, s)) @ vt


def kernel() -> None:
    gains = []
    for rows, columns in SHAPES:
        z = torch.randn(rows, columns, generator=torch.Generator().manual_seed(0)).cumsum(1)
        runs = {
            "ours": partial(darts_cz.functional.scale_down, z, 0.5, 0.9),
            "numpy": partial(thin_svd, np, z.numpy(), 0.5, 0.9),
            "torch": partial(thin_svd, torch, z, 0.5, 0.9),
        }
        # Enough calls to outlast the threads that the library before has left spinning.
        seconds = fastest(runs, rounds=3, calls=max(2, 5_000_000 // z.numel()))
        gains.append(min(seconds["numpy"], seconds["torch"]) / seconds["ours"])
        print(f"kernel {rows}x{columns}: {seconds['ours'] * 1e3:.3f} ms, {gains[-1]:.2f}x as fast")
    print(f"kernel: {gmean(gains):.2f}x as fast as a thin SVD, as a geometric mean")


def fit() -> None:
    series = Scaler().fit_transform(SERIES).astype(np.float32)
    models = {"TCNModel": 30, "RNNModel": 40, "TransformerModel": 3, "NBEATSModel": 6}
    for name, epochs in models.items():

        def train(source: Any, name: str = name, epochs: int = epochs, **options: Any) -> None:
            lengths = {"output_chunk_length": 12} if name != "RNNModel" else {}
            model = getattr(source, name)
            model(24, **lengths, n_epochs=epochs, pl_trainer_kwargs=SILENT, **options).fit(series)

        runs = {
            "plain": partial(train, darts.models),
            "plain, fused Adam": partial(train, darts.models, optimizer_kwargs={"fused": True}),
            "cz, Adam not fused": partial(
                train, darts_cz, augment="cz", optimizer_kwargs={"fused": False}
            ),
            # Orbit acts on prediction only, so this times the fit with no augmenter's cost.
            "no augmenter": partial(train, darts_cz, augment="orbit(level)"),
            "cz": partial(train, darts_cz, augment="cz"),
            "auto": partial(train, darts_cz, augment="auto"),
        }
        if name == "NBEATSModel":
            for text in ("cz(where=latent)", "consistency(cz)"):
                runs[text] = partial(train, darts_cz, augment=text)
        seconds = fastest(runs, rounds=3)
        ratios = "; ".join(
            f"{run} {taken / seconds['plain']:.2f}" for run, taken in seconds.items()
        )
        print(f"{name}, time over plain Darts' {seconds['plain']:.2f} s: {ratios}")


def compare() -> None:
    small = {"num_stacks": 3, "num_layers": 2, "layer_widths": 64, "n_epochs": 150}
    model = partial(darts_cz.NBEATSModel, 24, 12, pl_trainer_kwargs=SILENT, **small)
    augment, seeds, split = ["cz", "mixup"], 5, int(0.8 * len(SERIES))

    def by_hand() -> None:
        scaled = Scaler().fit(SERIES[:split]).transform(SERIES).astype(np.float32)
        for text in [None, *augment]:
            for seed in range(seeds):
                fitted = model(augment=text, random_state=seed).fit(scaled[:split])
                fitted.backtest(
                    scaled, start=split, forecast_horizon=12, retrain=False, metric=rmse
                )

    with quiet():
        loop = fastest({"loop": by_hand}, rounds=1)["loop"]
    ours = partial(darts_cz.compare, model(), SERIES, augment, seeds, verbose=False)
    for workers in ("starting its workers", "with its workers running"):
        seconds = fastest({"compare": ours}, rounds=1)["compare"]
        print(f"compare, {workers}: {seconds:.1f} s, {loop / seconds:.2f}x as fast as the loop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["kernel", "fit", "compare"])
    only = parser.parse_args().only or ["kernel", "fit", "compare"]
    with quiet():
        for benchmark in (kernel, fit):
            if benchmark.__name__ in only:
                benchmark()
    if "compare" in only:
        compare()


if __name__ == "__main__":
    main()
