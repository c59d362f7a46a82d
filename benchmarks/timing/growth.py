"""A whole fit's time and peak memory, as the data grows tenfold. Each runs in a new process."""

import resource
import time
from argparse import Namespace
from multiprocessing import get_context

import pandas as pd

from darts_cz.darts_adapter.quiet import quiet
from timing.clock import PLAIN, generated, model_of

# The series' count, length and channels, before and after.
STEPS = {
    "series": ((1000, 38, 1), (10_000, 38, 1)),
    "length": ((1, 5000, 1), (1, 50_000, 1)),
    "channels": ((1, 1000, 32), (1, 1000, 321)),
}
AUGMENT = ("cz", "auto")


def fit(shape: tuple[int, int, int], augment: str) -> tuple[float, int]:
    with quiet():
        model_of("TiDE", augment, 24, 12, n_epochs=1).fit(generated(1, 50, 1))  # Warms up.
        series = generated(*shape)
        started = time.perf_counter()
        model_of("TiDE", augment, 24, 12, n_epochs=2, batch_size=128).fit(series)
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def growth(_: Namespace) -> pd.DataFrame:
    """What ten times the data multiplies TiDE's costs by, and the larger fit over plain Darts'."""
    context = get_context("forkserver")
    context.set_forkserver_preload([__name__, "darts_cz.models"])
    rows = {}
    with context.Pool(1, maxtasksperchild=1) as pool:
        for grown, shapes in STEPS.items():
            costs = {
                augment: pd.DataFrame([pool.apply(fit, (shape, augment)) for shape in shapes])
                for augment in (PLAIN, *AUGMENT)
            }
            for augment, cost in costs.items():
                smaller, larger = cost.loc[0], cost.loc[1]
                over_plain = larger / costs[PLAIN].loc[1]
                rows[grown, augment] = [*(larger / smaller), *over_plain]
    columns = ["time grows", "memory grows", "time over plain", "memory over plain"]
    return pd.DataFrame(rows, index=columns).T
